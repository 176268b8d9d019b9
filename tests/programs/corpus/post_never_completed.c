// Rank 1 goes to a barrier with its access epoch open, and rank 0 waits for the end of that epoch.
// ranks: 2
// verdict: deadlock
// suspects: [1]
// says: without the MPI_Win_complete that rank 0 waits for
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
  MPI_Group world, peer;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, (int[]){1 - rank}, &peer);
  if (rank == 0) {
    MPI_Win_post(peer, 0, window);
    MPI_Win_wait(window); /* @waits */
  } else {
    MPI_Win_start(peer, 0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    if (fixed)
      MPI_Win_complete(window);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Group_free(&peer);
  MPI_Group_free(&world);
  MPI_Win_free(&window);
  MPI_Finalize();
  return 0;
}
