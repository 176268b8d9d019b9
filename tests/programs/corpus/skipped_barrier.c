// The rank with no work skips the barrier and goes to MPI_Finalize.
// ranks: 3
// verdict: deadlock
// says: MPI_Barrier
// says: MPI_Finalize
// says: at waits
// says: at leaves
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int tasks = 2, busy = rank < tasks;
  if (busy || fixed)
    MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize(); /* @leaves */
  return 0;
}
