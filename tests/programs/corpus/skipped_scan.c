// Rank 0 knows its own offset, so it leaves the scan to the others.
// ranks: 2
// verdict: deadlock
// says: rank 1 called MPI_Scan, but rank 0 has gone on to MPI_Finalize
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int offset = 0;
  if (rank > 0 || fixed)
    MPI_Scan(&rank, &offset, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
