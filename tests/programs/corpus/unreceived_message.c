// Rank 0 sends three samples, but rank 1 receives only two.
// ranks: 2
// verdict: ok
// says: tag 38
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int sample = 0;
  if (rank == 0) {
    for (int i = 0; i < 3; i++)
      MPI_Send(&i, 1, MPI_INT, 1, 38, MPI_COMM_WORLD); /* @stray */
  } else {
    for (int i = fixed ? 0 : 1; i < 3; i++)
      MPI_Recv(&sample, 1, MPI_INT, 0, 38, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
