// Each stage of a pipeline receives from rank 0 instead of from the stage before it.
// ranks: 3
// verdict: deadlock
// says: MPI_Recv
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int item = 1;
  const int source = fixed ? rank - 1 : 0;
  if (rank > 0)
    MPI_Recv(&item, 1, MPI_INT, source, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  item *= 2;
  if (rank < size - 1)
    MPI_Send(&item, 1, MPI_INT, rank + 1, 5, MPI_COMM_WORLD); /* @stray */
  MPI_Finalize();
  return 0;
}
