// The last rank of a chain sends to a right neighbour that does not exist.
// ranks: 2
// verdict: mpi-error
// says: MPI_Send
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int carry = 1;
  const int right = fixed && rank == size - 1 ? MPI_PROC_NULL : rank + 1;
  if (rank > 0)
    MPI_Recv(&carry, 1, MPI_INT, rank - 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(&carry, 1, MPI_INT, right, 2, MPI_COMM_WORLD); /* @fails */
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
