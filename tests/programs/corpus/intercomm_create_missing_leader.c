// Rank 2 leads the second group, but skips MPI_Intercomm_create.
// ranks: 3
// verdict: deadlock
// suspects: [2]
// says: [0:1] called MPI_Intercomm_create
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm side, bridge;
  MPI_Comm_split(MPI_COMM_WORLD, rank == 2, rank, &side);
  if (rank != 2 || fixed)
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 2 ? 0 : 2, 7, &bridge); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&side);
  MPI_Finalize();
  return 0;
}
