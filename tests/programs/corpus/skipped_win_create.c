// Rank 2 has no memory to expose, and skips MPI_Win_create.
// ranks: 3
// verdict: deadlock
// suspects: [2]
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int cell = 0;
  MPI_Win window;
  if (rank != 2 || fixed)
    MPI_Win_create(&cell, rank == 2 ? 0 : sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
