// Rank 0 counts itself among the workers, so it waits for one more result than is sent.
// ranks: 3
// verdict: deadlock
// says: MPI_Recv
// says: tag 26
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int part = rank, total = 0;
  if (rank == 0) {
    const int workers = fixed ? size - 1 : size;
    for (int i = 0; i < workers; i++) {
      MPI_Recv(&part, 1, MPI_INT, MPI_ANY_SOURCE, 26, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
      total += part;
    }
  } else {
    MPI_Send(&part, 1, MPI_INT, 0, 26, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
