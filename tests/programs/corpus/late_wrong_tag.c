// After 50,000 good messages, each tagged with its step, the closing one is tagged one too high.
// ranks: 2
// verdict: deadlock
// says: tag 17233
// says: tag 17234
// says: at stray
// says: at waits
#include <mpi.h>

enum { STEPS = 50000, TAGS = 32767 };

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int sample = 0;
  for (int step = 0; step < STEPS; step++) {
    if (rank == 0)
      MPI_Send(&step, 1, MPI_INT, 1, step % TAGS, MPI_COMM_WORLD);
    else
      MPI_Recv(&sample, 1, MPI_INT, 0, step % TAGS, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (rank == 0)
    MPI_Send(&sample, 1, MPI_INT, 1, (fixed ? STEPS : STEPS + 1) % TAGS, MPI_COMM_WORLD); /* @stray */
  else
    MPI_Recv(&sample, 1, MPI_INT, 0, STEPS % TAGS, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
