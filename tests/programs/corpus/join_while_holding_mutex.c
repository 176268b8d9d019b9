// Rank 1 joins a thread while it holds the mutex that the thread needs.
// ranks: 2
// verdict: deadlock
// suspects: [1]
// says: thread 0 in pthread_join, waiting for thread 1
// says: at locks
// says: at joins
// says: at waits
#include <mpi.h>
#include <pthread.h>

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused) {
  pthread_mutex_lock(&guard); /* @locks */
  pthread_mutex_unlock(&guard);
  return NULL;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    pthread_t thread;
    pthread_mutex_lock(&guard);
    pthread_create(&thread, NULL, work, NULL);
    if (fixed)
      pthread_mutex_unlock(&guard);
    pthread_join(thread, NULL); /* @joins */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
