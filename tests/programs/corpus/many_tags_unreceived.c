// Rank 1 waits for the last of many tags first, and is off by one.
// ranks: 2
// verdict: deadlock
// says: from 0, tag 600
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, word = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  static char buffer[1 << 20];
  MPI_Buffer_attach(buffer, sizeof buffer);
  for (int tag = 0; tag < 600 && rank == 0; tag++)
    MPI_Bsend(&word, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
  for (int tag = fixed ? 599 : 600; tag >= 0 && rank == 1; tag--)
    MPI_Recv(&word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  void *detached;
  MPI_Buffer_detach(&detached, &word);
  MPI_Finalize();
  return 0;
}
