// The root is meant to be the last rank, but is given as the number of ranks.
// ranks: 2
// verdict: mpi-error
// says: MPI_Reduce
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int cells = 10 + rank, total = 0;
  const int last = fixed ? size - 1 : size;
  MPI_Reduce(&cells, &total, 1, MPI_INT, MPI_SUM, last, MPI_COMM_WORLD); /* @fails */
  MPI_Finalize();
  return 0;
}
