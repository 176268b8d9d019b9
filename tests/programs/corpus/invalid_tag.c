// Rank 0 sends with MPI_ANY_TAG, which only a receive may use.
// ranks: 2
// verdict: mpi-error
// says: MPI_Send
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int steps = 100;
  if (rank == 0)
    MPI_Send(&steps, 1, MPI_INT, 1, fixed ? 0 : MPI_ANY_TAG, MPI_COMM_WORLD); /* @fails */
  else
    MPI_Recv(&steps, 1, MPI_INT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
