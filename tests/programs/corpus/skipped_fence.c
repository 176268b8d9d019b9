// Rank 2 has nothing to put, and skips the fence that closes the epoch.
// ranks: 3
// verdict: deadlock
// suspects: [2]
// says: [0:1] called MPI_Win_fence
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  _Alignas(16) int cell = 0; // MPICH 4.0 with UCX rounds a window's base down.
  MPI_Win window;
  MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  if (rank == 0)
    MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  if (rank != 2 || fixed)
    MPI_Win_fence(0, window); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
