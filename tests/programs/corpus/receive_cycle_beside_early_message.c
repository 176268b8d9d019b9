// Ranks 0 and 1 both receive first. The message from rank 2 is innocent.
// ranks: 3
// verdict: deadlock
// says: cycle 0 -> 1 -> 0
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, word = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 2 || (fixed && rank == 1))
    MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (rank < 2)
    MPI_Recv(&word, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  if (rank == 0 || (!fixed && rank == 1))
    MPI_Send(&word, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  if (rank == 0)
    MPI_Recv(&word, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
