// Only rank 0 allocates the array that both ranks fill.
// ranks: 2
// verdict: crash
// says: at fails
// says: at caller
#include <mpi.h>
#include <stdlib.h>

void fill(double *cells, int count) {
  for (int i = 0; i < count; i++)
    cells[i] = i; /* @fails */
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *cells = rank == 0 || fixed ? malloc(8 * sizeof *cells) : NULL;
  fill(cells, 8); /* @caller */
  MPI_Barrier(MPI_COMM_WORLD);
  free(cells);
  MPI_Finalize();
  return 0;
}
