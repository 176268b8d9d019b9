/* Smooths a field in strips, each with a ghost cell at both ends. It prints a plausible sum, and writes outside a block. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CELLS 1002

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int left = (rank + size - 1) % size, right = (rank + 1) % size;

  double *strip = calloc(CELLS / size + 2, sizeof *strip);
  int owned = CELLS / size + (rank < CELLS % size);
  for (int i = 1; i <= owned; i++)
    strip[i] = rank;

  for (int step = 0; step < 10; step++) {
    MPI_Sendrecv(&strip[owned], 1, MPI_DOUBLE, right, 0, &strip[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&strip[1], 1, MPI_DOUBLE, left, 1, &strip[owned + 1], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= owned; i++)
      strip[i] = (strip[i - 1] + strip[i] + strip[i + 1]) / 3;
  }

  double sum = 0;
  for (int i = 1; i <= owned; i++)
    sum += strip[i];
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0)
    printf("sum = %.1f\n", sum);
  free(strip);
  MPI_Finalize();
  return 0;
}
