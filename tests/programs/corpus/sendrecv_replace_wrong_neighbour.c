// Rank 0 takes its left neighbour to be rank 1, because abs() does not wrap round the ring.
// ranks: 3
// verdict: deadlock
// says: MPI_Sendrecv_replace
// says: tag 18
// says: at waits
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int block = rank, right = (rank + 1) % size;
  const int left = fixed ? (rank + size - 1) % size : abs(rank - 1) % size;
  MPI_Sendrecv_replace(&block, 1, MPI_INT, right, 18, left, 18, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
