// Each rank names the other as the root of a broadcast, as if it were the peer of a message.
// ranks: 2
// verdict: deadlock
// says: MPI_Bcast
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int seed = rank == 0 ? 42 : 0;
  const int other = 1 - rank, root = fixed ? 0 : other;
  MPI_Bcast(&seed, 1, MPI_INT, root, MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
