// Both ranks receive before they send.
// ranks: 2
// verdict: deadlock
// says: MPI_Recv
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int mine = rank, theirs, other = 1 - rank;
  const int sends_first = fixed && rank == 0;
  if (sends_first)
    MPI_Send(&mine, 1, MPI_INT, other, 2, MPI_COMM_WORLD);
  MPI_Recv(&theirs, 1, MPI_INT, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  if (!sends_first)
    MPI_Send(&mine, 1, MPI_INT, other, 2, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
