// Rank 1 leaves out a gather that has a share for it.
// ranks: 2
// verdict: deadlock
// says: rank 0 called MPI_Gatherv, but rank 1 has gone on to MPI_Finalize
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int all[2], counts[2] = {1, 1}, places[2] = {0, 1};
  if (rank == 0 || fixed)
    MPI_Gatherv(&rank, 1, MPI_INT, all, counts, places, MPI_INT, 0, MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
