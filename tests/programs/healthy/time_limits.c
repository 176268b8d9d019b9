// Rank 0 waits in calls with time limits while rank 1 waits for it, and a signal that it ignores keeps coming.
#include "../time_limits.h"
#include <mpi.h>

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    signal(SIGALRM, SIG_IGN);
    ualarm(50000, 50000);
    wait_out_each_limit();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
