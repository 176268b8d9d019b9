// Rank 1 asks for its rank after MPI_Finalize.
// ranks: 2
// verdict: mpi-error
// says: MPI_Comm_rank
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, word = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Finalize();
  if (rank == 1 && !fixed)
    MPI_Comm_rank(MPI_COMM_WORLD, &word); /* @fails */
  return 0;
}
