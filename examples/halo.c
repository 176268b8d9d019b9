/* Heat spreads along a rod that the ranks share. The total should stay 100, and does not. */
#include <mpi.h>
#include <stdio.h>

#define CELLS 8

/* A rank's cells are 1 to CELLS. Cells 0 and CELLS + 1 are copies of its neighbours' edges. */
static void exchange(double *heat, int left, int right) {
  MPI_Sendrecv(&heat[1], 1, MPI_DOUBLE, left, 0, &heat[CELLS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&heat[CELLS - 1], 1, MPI_DOUBLE, right, 1, &heat[0], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static void spread(double *heat) {
  double next[CELLS + 2];
  for (int i = 1; i <= CELLS; i++)
    next[i] = (heat[i - 1] + 2 * heat[i] + heat[i + 1]) / 4;
  for (int i = 1; i <= CELLS; i++)
    heat[i] = next[i];
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double heat[CELLS + 2] = {[CELLS - 1] = rank == 0 ? 100 : 0}, own = 0, total;
  for (int step = 0; step < 20; step++) {
    exchange(heat, (rank + size - 1) % size, (rank + 1) % size);
    spread(heat);
  }
  for (int i = 1; i <= CELLS; i++)
    own += heat[i];
  MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("total = %g\n", total);
  MPI_Finalize();
  return 0;
}
