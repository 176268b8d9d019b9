// On a 2 by 2 grid the halo is sent along one dimension but received along the other.
// ranks: 4
// verdict: deadlock
// says: MPI_Recv
// says: tag 34
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm grid;
  int dims[2] = {2, 2}, periods[2] = {0, 0}, up, down, left, right;
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 0, &grid);
  MPI_Cart_shift(grid, 0, 1, &up, &down);
  MPI_Cart_shift(grid, 1, 1, &left, &right);
  double edge = rank, halo = 0;
  MPI_Send(&edge, 1, MPI_DOUBLE, down, 34, grid); /* @stray */
  MPI_Recv(&halo, 1, MPI_DOUBLE, fixed ? up : left, 34, grid, MPI_STATUS_IGNORE); /* @waits */
  MPI_Barrier(grid);
  MPI_Comm_free(&grid);
  MPI_Finalize();
  return 0;
}
