// Rank 1 forgets to free the window.
// ranks: 3
// verdict: deadlock
// suspects: [1]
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
  if (rank != 1 || fixed)
    MPI_Win_free(&window); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Finalize();
  return 0;
}
