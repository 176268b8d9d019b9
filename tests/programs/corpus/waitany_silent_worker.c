// A worker that finds nothing sends no report, but rank 0 waits for one from each worker.
// ranks: 3
// verdict: deadlock
// says: MPI_Waitany
// says: tag 15
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    int found[2], which;
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
      MPI_Irecv(&found[i], 1, MPI_INT, i + 1, 15, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < 2; i++)
      MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE); /* @waits */
  } else {
    int found = rank % 2;
    if (found > 0 || fixed)
      MPI_Send(&found, 1, MPI_INT, 0, 15, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
