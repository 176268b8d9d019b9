// Both ranks send 8 MB, too much to be buffered, before they receive.
// ranks: 2
// verdict: deadlock
// needs: rendezvous
// says: MPI_Send
// says: at waits
#include <mpi.h>

enum { CELLS = 1 << 20 };
static double mine[CELLS], theirs[CELLS];

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank, receives_first = fixed && rank == 1;
  if (receives_first)
    MPI_Recv(theirs, CELLS, MPI_DOUBLE, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(mine, CELLS, MPI_DOUBLE, other, 2, MPI_COMM_WORLD); /* @waits */
  if (!receives_first)
    MPI_Recv(theirs, CELLS, MPI_DOUBLE, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
