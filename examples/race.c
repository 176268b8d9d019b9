/* Two threads count the same events, and sometimes one is lost. */
#include <mpi.h>
#include <stdio.h>

int events;

void record(void) {
  int seen = events;
  events = seen + 1;
}

int main(int argc, char **argv) {
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#pragma omp parallel num_threads(2)
  record();
  MPI_Allreduce(MPI_IN_PLACE, &events, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    printf("%d events\n", events);
  return MPI_Finalize();
}
