// A buffered send has tag 21, but its receive has tag 22.
// ranks: 2
// verdict: deadlock
// says: tag 21
// says: tag 22
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char space[MPI_BSEND_OVERHEAD + 64];
  void *detached;
  int level = 3, bytes;
  MPI_Buffer_attach(space, sizeof space);
  if (rank == 0)
    MPI_Bsend(&level, 1, MPI_INT, 1, 21, MPI_COMM_WORLD); /* @stray */
  else
    MPI_Recv(&level, 1, MPI_INT, 0, fixed ? 21 : 22, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Buffer_detach(&detached, &bytes);
  MPI_Finalize();
  return 0;
}
