// The ends of a range are subtracted the wrong way round, which makes the count negative.
// ranks: 2
// verdict: mpi-error
// says: MPI_Send
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double cells[8] = {0};
  const int first = 2, end = 6, count = fixed ? end - first : first - end;
  if (rank == 0)
    MPI_Send(cells + first, count, MPI_DOUBLE, 1, 2, MPI_COMM_WORLD); /* @fails */
  else
    MPI_Recv(cells, 8, MPI_DOUBLE, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
