// Both ranks send before they receive, which works only while MPI buffers the messages.
// ranks: 2
// verdict: deadlock
// options: --sync
// says: MPI_Send
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int mine = rank, theirs, other = 1 - rank;
  if (fixed) {
    MPI_Sendrecv(&mine, 1, MPI_INT, other, 2, &theirs, 1, MPI_INT, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(&mine, 1, MPI_INT, other, 2, MPI_COMM_WORLD); /* @waits */
    MPI_Recv(&theirs, 1, MPI_INT, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
