// Makes one call through argv[1], this file built with -DLIBRARY, which is bound past any preloaded library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

#ifdef LIBRARY
void post(int peer) { MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD); }
#else
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  ((void (*)(int))dlsym(dlopen(argv[1], RTLD_LAZY | RTLD_DEEPBIND), "post"))(1 - rank);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
#endif
