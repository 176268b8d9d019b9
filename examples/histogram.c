/* Each rank sorts its values into bins, on several threads. One rank crashes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 1000
#define BINS 10

int main(int argc, char **argv) {
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *values = malloc(COUNT * sizeof *values);
  for (int i = 0; i < COUNT; i++)
    values[i] = i / (double)COUNT;
  if (rank == 2)
    values[900] = -9.99e7; /* Stands for a reading that is missing. */

  long counts[BINS] = {0};
#pragma omp parallel for num_threads(2) reduction(+ : counts)
  for (int i = 0; i < COUNT; i++) {
    long bin = values[i] * BINS;
    counts[bin]++;
  }
  MPI_Allreduce(MPI_IN_PLACE, counts, BINS, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    printf("the first bin has %ld\n", counts[0]);
  return MPI_Finalize();
}
