// The last rank puts to its right neighbour without wrapping round the ring.
// ranks: 2
// verdict: mpi-error
// says: MPI_Put
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int *halo, edge = rank;
  MPI_Win window;
  MPI_Win_allocate(sizeof *halo, sizeof *halo, MPI_INFO_NULL, MPI_COMM_WORLD, &halo, &window);
  const int right = fixed ? (rank + 1) % size : rank + 1;
  MPI_Win_fence(0, window);
  MPI_Put(&edge, 1, MPI_INT, right, 0, 1, MPI_INT, window); /* @fails */
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
