// Rank 0 sends a row with its two ghost cells, but rank 1 receives only the length of the interior.
// ranks: 2
// verdict: mpi-error
// says: MPI_Recv
// says: at fails
#include <mpi.h>

enum { INTERIOR = 8, ROW = INTERIOR + 2 };

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double row[ROW] = {0};
  if (rank == 0)
    MPI_Send(row, ROW, MPI_DOUBLE, 1, 2, MPI_COMM_WORLD);
  else
    MPI_Recv(row, fixed ? ROW : INTERIOR, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @fails */
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
