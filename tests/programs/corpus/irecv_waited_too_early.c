// Both ranks wait for their MPI_Irecv before they send.
// ranks: 2
// verdict: deadlock
// says: MPI_Wait
// says: tag 13
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int mine = rank, theirs, other = 1 - rank;
  MPI_Request request;
  MPI_Irecv(&theirs, 1, MPI_INT, other, 13, MPI_COMM_WORLD, &request);
  if (!fixed)
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  MPI_Send(&mine, 1, MPI_INT, other, 13, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
