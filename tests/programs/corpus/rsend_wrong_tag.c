// A ready send has tag 32, but the receive posted for it has tag 31.
// ranks: 2
// verdict: deadlock
// says: tag 31
// says: tag 32
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int level = 3;
  MPI_Request request;
  if (rank == 1)
    MPI_Irecv(&level, 1, MPI_INT, 0, 31, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0)
    MPI_Rsend(&level, 1, MPI_INT, 1, fixed ? 31 : 32, MPI_COMM_WORLD); /* @stray */
  else
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
