// A tool on the profiling interface that turns the order of the ranks round.
#include <mpi.h>
#include <stdio.h>

static MPI_Comm reversed;

int MPI_Init(int *argc, char ***argv) {
  int rank;
  PMPI_Init(argc, argv);
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return PMPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
}

int MPI_Comm_rank(MPI_Comm world, int *rank) { return PMPI_Comm_rank(reversed, rank); }

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm world) {
  puts("wrapped");
  return PMPI_Send(data, count, type, to, tag, reversed);
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm world, MPI_Status *status) {
  return PMPI_Recv(data, count, type, from, tag, reversed, status);
}
