/* A message is never received, and MPI_Finalize then fails, as MPICH 5's does by itself. */
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
  int rank, key;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  /* It takes the key for an error code, with no frame of the program's in between. */
  MPI_Comm_delete_attr_function *fail = (MPI_Comm_delete_attr_function *)MPI_Comm_call_errhandler;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fail, &key, NULL);
  if (rank == 0)
    MPI_Send(&rank, 1, MPI_INT, 1, 38, MPI_COMM_WORLD); /* @stray */
  else
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
