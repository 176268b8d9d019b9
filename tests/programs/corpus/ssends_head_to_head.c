// Both ranks make a synchronous send before they receive.
// ranks: 2
// verdict: deadlock
// says: MPI_Ssend
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int mine = rank, theirs, other = 1 - rank;
  const int receives_first = fixed && rank == 1;
  if (receives_first)
    MPI_Recv(&theirs, 1, MPI_INT, other, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Ssend(&mine, 1, MPI_INT, other, 9, MPI_COMM_WORLD); /* @waits */
  if (!receives_first)
    MPI_Recv(&theirs, 1, MPI_INT, other, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
