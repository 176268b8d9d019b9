// Built as a library with -DLIBRARY, whose thread works for a while and then sends what the program waits for.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_t start_worker(long peer);

#ifdef LIBRARY
static void *work(void *peer) {
  usleep(1500000);
  MPI_Send(NULL, 0, MPI_INT, (long)peer, 0, MPI_COMM_WORLD); /* @send */
  return NULL;
}

pthread_t start_worker(long peer) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, (void *)peer);
  return thread;
}
#else
int main(int argc, char **argv) {
  int level, rank;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_t worker = start_worker(1 - rank);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_join(worker, NULL);
  puts("done");
  return MPI_Finalize();
}
#endif
