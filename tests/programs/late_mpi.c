// Loads MPI privately as it runs, as Python does: argv[1] is this file built with -DLIBRARY. With argv[2] it deadlocks.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIBRARY
#include <mpi.h>
extern void large_send(void) __asm__("MPI_Send_c") __attribute__((weak));

int run(int hangs) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  printf("large=%d\n", !!large_send);
  if (hangs)
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  return MPI_Finalize();
}
#else
extern void init(void) __asm__("MPI_Init") __attribute__((weak));

int main(int argc, char **argv) {
  printf("before: weak=%d found=%d\n", !!init, !!dlsym(RTLD_DEFAULT, "MPI_Init"));
  void *library = dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL);
  printf("after: found=%d\n", !!dlsym(RTLD_DEFAULT, "MPI_Init"));
  return ((int (*)(int))dlsym(library, "run"))(argc > 2);
}
#endif
