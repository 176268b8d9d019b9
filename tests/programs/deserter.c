/* Rank 1 leaves without MPI_Finalize, while rank 0 waits for it. */
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1)
    return 3;
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
