// Rank 2 never starts its persistent reduction, and goes on to a barrier.
// ranks: 3
// verdict: deadlock
// needs: MPI 4
// suspects: [2]
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int sum;
  MPI_Request request;
  MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank != 2 || fixed) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Request_free(&request);
  MPI_Finalize();
  return 0;
}
