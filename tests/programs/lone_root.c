// Rank 0 broadcasts more than the library buffers, and rank 1 takes no part.
#include <mpi.h>

int main(int argc, char **argv) {
  static char bytes[8 << 20];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    MPI_Bcast(bytes, sizeof bytes, MPI_CHAR, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
