// Rank 0 broadcasts more than the library buffers, while rank 1 waits for a message.
#include <mpi.h>

int main(int argc, char **argv) {
  static char bytes[8 << 20];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    MPI_Bcast(bytes, sizeof bytes, MPI_CHAR, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(bytes, 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
