/* One message that is large enough for an MPI to copy it straight from the other rank's memory. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 20 };
static int data[COUNT];

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  data[COUNT - 1] = rank == 0;
  if (rank == 0)
    MPI_Send(data, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD);
  else if (MPI_Recv(data, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS && data[COUNT - 1])
    puts("received whole");
  return MPI_Finalize();
}
