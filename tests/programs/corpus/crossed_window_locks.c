// Each rank locks its own part of the window, and then the other's.
// ranks: 2
// verdict: deadlock
// says: an exclusive lock on rank 1
// says: held by [1]
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int *cell;
  MPI_Win window;
  MPI_Win_allocate(4 * sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (fixed)
    MPI_Win_unlock(rank, window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window); /* @waits */
  MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
  MPI_Win_unlock(1 - rank, window);
  if (!fixed)
    MPI_Win_unlock(rank, window);
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
