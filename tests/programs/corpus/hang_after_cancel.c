// Rank 0 sends with the tag of a receive that rank 1 has cancelled, not that of the one it waits in.
// ranks: 2
// verdict: deadlock
// says: tag 27
// says: tag 28
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int order = 1;
  if (rank == 1) {
    MPI_Request request;
    MPI_Irecv(&order, 1, MPI_INT, 0, 27, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0)
    MPI_Send(&order, 1, MPI_INT, 1, fixed ? 28 : 27, MPI_COMM_WORLD); /* @stray */
  else
    MPI_Recv(&order, 1, MPI_INT, 0, 28, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
