// The library calls it back, and each time one rank is slow while the other waits in the callback.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int rank;

static int converse(const char *occasion) {
  int word = 42;
  if (rank == 1)
    usleep(900000), MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  else
    MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("%d in %s\n", word, occasion);
  return MPI_SUCCESS;
}

static int on_delete(MPI_Comm comm, int key, void *occasion, void *state) { return converse(occasion); }

int main(int argc, char **argv) {
  int key;
  MPI_Comm copy;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Comm_set_attr(copy, key, "MPI_Comm_free");
  MPI_Comm_free(&copy);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, "the end of MPI_COMM_SELF");
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, "the end of MPI_COMM_WORLD");
  return MPI_Finalize();
}
