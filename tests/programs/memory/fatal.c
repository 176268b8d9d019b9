/* Ways to die that hpd explains with no option, on rank 1. Usage: fatal CASE. */
#include <limits.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define IS(name) (rank == 1 && !strcmp(argv[1], name))

static int descend(int depth) {
  volatile char pad[1000] = {0};
  return descend(depth + 1) + pad[0];
}

static void *large(void *unused) {
  volatile char work[20 << 20];
  work[0] = 1; /* @large */
  return unused;
}

static void *deep(void *unused) { return descend(0) ? NULL : unused; }

int main(int argc, char **argv) {
  int rank, most = INT_MAX;
  pthread_t thread;
  pthread_attr_t small;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 20);
  if (IS("deep")) descend(0);
  if (IS("large")) large(NULL);
  if (IS("thread")) pthread_create(&thread, &small, deep, NULL), pthread_join(thread, NULL);
#pragma omp parallel num_threads(2)
  if (IS("openmp") && omp_get_thread_num() == 1) deep(NULL);
  char *cells = memset(malloc(IS("killed") ? 200 << 20 : 16), 1, IS("killed") ? 200 << 20 : 16);
  if (IS("killed")) raise(SIGKILL);  /* @killed */
  if (IS("address")) cells[16] = 1;  /* @address */
  if (IS("undefined")) most += rank; /* @undefined */
  free(cells);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return most == 0;
}
