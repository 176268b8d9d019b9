/* Smooths a wave on a rod. One, two or three ranks give one answer, and four give another. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

#define CELLS 1002

int main(int argc, char **argv) {
  int rank, size;
  static double u[CELLS + 2], next[CELLS + 2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int n = CELLS / size + (rank < CELLS % size), first = rank * n;
  int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
  for (int i = 1; i <= n; i++) u[i] = sin((first + i) * 0.01);
  for (int step = 0; step < 50; step++) {
    MPI_Sendrecv(&u[n], 1, MPI_DOUBLE, right, 0, &u[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 1, &u[n + 1], 1, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= n; i++) next[i] = (u[i - 1] + 2 * u[i] + u[i + 1]) / 4;
    for (int i = 1; i <= n; i++) u[i] = next[i];
  }
  double own = 0, total;
  for (int i = 1; i <= n; i++) own += u[i];
  MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("total = %.6f\n", total);
  MPI_Finalize();
  return 0;
}
