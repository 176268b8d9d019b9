// Rank 1 has no samples, and divides by their number.
// ranks: 2
// verdict: crash
// says: at fails
// says: at caller
#include <mpi.h>

int mean(int sum, int samples) {
  return sum / samples; /* @fails */
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int samples = rank == 0 ? 4 : 0, sum = 10 * samples, average = 0;
  if (samples > 0 || !fixed)
    average = mean(sum, samples); /* @caller */
  MPI_Allreduce(MPI_IN_PLACE, &average, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
