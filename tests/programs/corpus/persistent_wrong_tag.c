// Rank 0 tags each message with its step, but the persistent receive keeps the tag of the first.
// ranks: 2
// verdict: deadlock
// says: at stray
// says: tag 50
// says: tag 51
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double edge = 1.0;
  if (rank == 0) {
    for (int step = 0; step < 2; step++)
      MPI_Send(&edge, 1, MPI_DOUBLE, 1, fixed ? 50 : 50 + step, MPI_COMM_WORLD); /* @stray */
  } else {
    MPI_Request request;
    MPI_Recv_init(&edge, 1, MPI_DOUBLE, 0, 50, MPI_COMM_WORLD, &request);
    for (int step = 0; step < 2; step++) {
      MPI_Start(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
    }
    MPI_Request_free(&request);
  }
  MPI_Finalize();
  return 0;
}
