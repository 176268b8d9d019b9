// The rows are shared out by rounding up, so the last rank's share runs past the end.
// ranks: 3
// verdict: crash
// says: at fails
// says: at caller
#include <mpi.h>
#include <assert.h>

enum { ROWS = 10 };

void check_share(int first, int end) {
  assert(first <= end && end <= ROWS); /* @fails */
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int share = (ROWS + size - 1) / size, first = rank * share, end = first + share;
  if (fixed && end > ROWS)
    end = ROWS;
  check_share(first, end); /* @caller */
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
