// Rank 0 marks only three of its four partitions as ready.
// ranks: 2
// verdict: deadlock
// needs: MPI 4
// suspects: [0]
// says: has not called MPI_Pready for every partition
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int cells[4] = {0};
  MPI_Request request;
  if (rank == 0) {
    MPI_Psend_init(cells, 4, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    for (int i = 0; i < (fixed ? 4 : 3); i++)
      MPI_Pready(i, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @stray */
  } else {
    MPI_Precv_init(cells, 4, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  }
  MPI_Request_free(&request);
  MPI_Finalize();
  return 0;
}
