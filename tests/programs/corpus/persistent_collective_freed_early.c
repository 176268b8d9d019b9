// Rank 2 leaves out the last round of a persistent barrier, and frees it.
// ranks: 3
// verdict: deadlock
// needs: MPI 4
// suspects: [2]
// says: MPI_Wait, waiting for [2]
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int round = rank == 2 && !fixed; round < 3; round++) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  }
  MPI_Request_free(&request);
  MPI_Finalize();
  return 0;
}
