// A callback sends from inside MPI_Comm_dup, where the recorder cannot count it.
#include <mpi.h>
#include <stdio.h>

static int word;
static MPI_Request request;

static int on_copy(MPI_Comm comm, int key, void *state, void *value, void *copy, int *is_copied) {
  *is_copied = 0;
  MPI_Isend(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  return MPI_SUCCESS;
}

int main(int argc, char **argv) {
  int rank, key;
  MPI_Comm copy;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  word = 7 * rank;
  if (rank == 1)
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == 0)
    MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(copy);
  printf("%d\n", word);
  return MPI_Finalize();
}
