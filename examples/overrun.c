/* Each rank keeps a strip of cells and takes 3 steps. One rank stops too soon, though nothing assigns to steps. */
#include <mpi.h>
#include <stdio.h>

#define CELLS 8

struct {
  long cells[CELLS];
  long steps;
} strip = {.steps = 3};

static void clear_boundary(long *cells, int rank, int size) {
  if (rank == 0)
    cells[0] = 0;
  if (rank == size - 1)
    cells[CELLS] = 0;
}

int main(int argc, char **argv) {
  int rank, size, step;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (step = 0; step < strip.steps; step++) {
    for (int i = 0; i < CELLS; i++)
      strip.cells[i] += rank;
    clear_boundary(strip.cells, rank, size);
  }
  printf("took %d steps\n", step);
  MPI_Finalize();
  return 0;
}
