// A world rank is used as the source on a communicator whose ranks run the other way.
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
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, size - rank, &reversed);
  int value = 7;
  const int sender = 0, source = fixed ? size - 1 - sender : sender;
  if (rank == sender)
    MPI_Send(&value, 1, MPI_INT, 1, 33, reversed); /* @stray */
  if (rank == 1)
    MPI_Recv(&value, 1, MPI_INT, source, 33, reversed, MPI_STATUS_IGNORE); /* @waits */
  MPI_Barrier(reversed);
  MPI_Comm_free(&reversed);
  MPI_Finalize();
  return 0;
}
