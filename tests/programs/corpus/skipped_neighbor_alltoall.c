// Rank 2 skips the exchange with its neighbours on a ring.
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
  int edges[2] = {rank, rank}, halos[2];
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){1}, 0, &ring);
  if (rank != 2 || fixed)
    MPI_Neighbor_alltoall(edges, 1, MPI_INT, halos, 1, MPI_INT, ring); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Comm_free(&ring);
  MPI_Finalize();
  return 0;
}
