// Rank 0 sends the result to the next rank, but it is the last rank that waits for it.
// ranks: 3
// verdict: deadlock
// says: MPI_Recv
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double result = 2.5;
  const int last = size - 1;
  if (rank == 0)
    MPI_Send(&result, 1, MPI_DOUBLE, fixed ? last : rank + 1, 4, MPI_COMM_WORLD); /* @stray */
  if (rank == last)
    MPI_Recv(&result, 1, MPI_DOUBLE, 0, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
