// Rank 1 polls its receive to completion, and then receives the same message again.
// ranks: 2
// verdict: deadlock
// says: MPI_Recv
// says: tag 29
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int order = 1;
  if (rank == 0) {
    MPI_Send(&order, 1, MPI_INT, 1, 29, MPI_COMM_WORLD);
  } else {
    MPI_Request request;
    MPI_Irecv(&order, 1, MPI_INT, 0, 29, MPI_COMM_WORLD, &request);
    for (int arrived = 0; !arrived;)
      MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
    if (!fixed)
      MPI_Recv(&order, 1, MPI_INT, 0, 29, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  }
  MPI_Finalize();
  return 0;
}
