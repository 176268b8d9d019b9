// Rank 0 never starts its persistent send, so its wait returns at once and rank 1 gets nothing.
// ranks: 2
// verdict: deadlock
// says: MPI_Wait
// says: tag 16
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double edge = 1.0;
  MPI_Request request;
  if (rank == 0)
    MPI_Send_init(&edge, 1, MPI_DOUBLE, 1, 16, MPI_COMM_WORLD, &request);
  else
    MPI_Recv_init(&edge, 1, MPI_DOUBLE, 0, 16, MPI_COMM_WORLD, &request);
  if (rank == 1 || fixed)
    MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  MPI_Request_free(&request);
  MPI_Finalize();
  return 0;
}
