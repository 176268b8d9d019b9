// A timer ticks, as under a sampling profiler, while the ranks take turns to be slow.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile int ticks;
static void tick(int number) { ticks++; }

int main(int argc, char **argv) {
  int rank, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGALRM, tick);
  ualarm(500, 500);
  for (int turn = 0; turn < 2; turn++) {
    for (double start = MPI_Wtime(); turn == rank && MPI_Wtime() < start + 0.8;)
      pause();
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  ualarm(0, 0);
  printf("sum=%d ticked=%d\n", sum, ticks > 0);
  return MPI_Finalize();
}
