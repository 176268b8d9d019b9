// Rank 1 has nothing to report and leaves, while rank 0 collects the reports in order.
// ranks: 4
// verdict: deadlock
// says: likely cause: rank 1 has gone on to MPI_Finalize without sending what rank 0 waits for
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int report = rank;
  for (int from = 1; rank == 0 && from < 4; from++)
    MPI_Recv(&report, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  if (rank > 1 || rank == 1 && fixed)
    MPI_Send(&report, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
