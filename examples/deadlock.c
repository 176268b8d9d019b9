/* Each rank passes its load to the next one round a ring. The job hangs. */
#include <mpi.h>
#include <stdio.h>

static int neighbour_load(int load, int rank, int size) {
  int destination = (rank + 1) % size;
  int source = (rank - 1) % size;
  int received = 0;
  if (source < 0)
    source += size - 1;
  MPI_Sendrecv(&load, 1, MPI_INT, destination, 0, &received, 1, MPI_INT, source, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return received;
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int load = 100 + rank;
  int theirs = neighbour_load(load, rank, size);
  printf("my neighbour's load is %d\n", theirs);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
