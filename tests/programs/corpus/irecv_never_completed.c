// Rank 1 listens for a request to stop that never comes, and does not cancel the receive.
// ranks: 2
// verdict: ok
// says: MPI_Irecv
// says: tag 39
// says: at posted
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int stop = 0;
  MPI_Request request;
  if (rank == 1)
    MPI_Irecv(&stop, 1, MPI_INT, 0, 39, MPI_COMM_WORLD, &request); /* @posted */
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1 && fixed) {
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
