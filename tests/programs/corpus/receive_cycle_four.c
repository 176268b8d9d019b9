// Every rank in a ring waits for the token, and none sets it going.
// ranks: 4
// verdict: deadlock
// says: MPI_Recv
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int token = 0, left = (rank + size - 1) % size, right = (rank + 1) % size;
  const int starts = fixed && rank == 0;
  if (starts)
    MPI_Send(&token, 1, MPI_INT, right, 6, MPI_COMM_WORLD);
  MPI_Recv(&token, 1, MPI_INT, left, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  token += 1;
  if (!starts)
    MPI_Send(&token, 1, MPI_INT, right, 6, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
