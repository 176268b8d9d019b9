// Its own error handler reports a bad call, flushes, and lets it go on. It ends with a status of its own.
#include <mpi.h>
#include <stdio.h>

static void complain(MPI_Comm *comm, int *code, ...) {
  puts("a call failed");
  fflush(stdout);
}

int main(int argc, char **argv) {
  MPI_Errhandler handler;
  MPI_Init(&argc, &argv);
  MPI_Comm_create_errhandler(complain, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  printf("failed: %d\n", MPI_Send(&argc, 1, MPI_INT, 99, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
  fflush(stdout);
  MPI_Finalize();
  return 3;
}
