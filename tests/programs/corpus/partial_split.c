// Rank 0 stays out of MPI_Comm_split instead of passing MPI_UNDEFINED.
// ranks: 3
// verdict: deadlock
// says: MPI_Comm_split
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm workers = MPI_COMM_NULL;
  if (rank != 0)
    MPI_Comm_split(MPI_COMM_WORLD, 1, rank, &workers); /* @waits */
  else if (fixed)
    MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, rank, &workers);
  if (workers != MPI_COMM_NULL)
    MPI_Comm_free(&workers);
  MPI_Finalize();
  return 0;
}
