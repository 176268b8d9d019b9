// The number of steps is never broadcast, so rank 1 finds it to be zero and aborts.
// ranks: 2
// verdict: abort
// says: MPI_Abort
// says: at fails
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int steps = rank == 0 ? 100 : 0;
  if (fixed)
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (steps <= 0) {
    fprintf(stderr, "the number of steps must be positive\n");
    MPI_Abort(MPI_COMM_WORLD, 5); /* @fails */
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
