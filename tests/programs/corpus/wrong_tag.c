// Rank 0 sends with tag 7, but rank 1 receives with tag 8.
// ranks: 2
// verdict: deadlock
// says: tag 7
// says: tag 8
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int steps = 100;
  if (rank == 0)
    MPI_Send(&steps, 1, MPI_INT, 1, 7, MPI_COMM_WORLD); /* @stray */
  else
    MPI_Recv(&steps, 1, MPI_INT, 0, fixed ? 7 : 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
