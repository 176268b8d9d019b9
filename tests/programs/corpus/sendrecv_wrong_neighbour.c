// A shift to the right also receives from the right.
// ranks: 3
// verdict: deadlock
// says: MPI_Sendrecv
// says: tag 17
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int out = rank, in, left = (rank + size - 1) % size, right = (rank + 1) % size;
  const int from = fixed ? left : right;
  MPI_Status status;
  MPI_Sendrecv(&out, 1, MPI_INT, right, 17, &in, 1, MPI_INT, from, 17, MPI_COMM_WORLD, &status); /* @waits */
  MPI_Finalize();
  return 0;
}
