// The root does not call the broadcast, and goes on to the barrier after it.
// ranks: 2
// verdict: deadlock
// says: MPI_Bcast
// says: MPI_Barrier
// says: at bcast
// says: at barrier
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int steps = rank == 0 ? 100 : 0;
  if (rank != 0 || fixed)
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD); /* @bcast */
  MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  MPI_Finalize();
  return 0;
}
