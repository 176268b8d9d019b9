// Two threads of rank 1 take two mutexes in opposite orders, while rank 0 waits in a barrier.
// ranks: 2
// verdict: deadlock
// suspects: [1]
// says: thread 0 in pthread_mutex_lock for second, which thread 1 holds
// says: cycle 0 -> 1 -> 0
// says: at forward
// says: at backward
// says: at waits
#include <mpi.h>
#include <pthread.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

static void *backward(void *unused) {
  pthread_mutex_lock(&second);
  pthread_barrier_wait(&both_hold);
  pthread_mutex_lock(&first); /* @backward */
  pthread_mutex_unlock(&first);
  pthread_mutex_unlock(&second);
  return NULL;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1) {
    pthread_t thread;
    pthread_barrier_init(&both_hold, NULL, 2);
    pthread_mutex_lock(&first);
    pthread_create(&thread, NULL, backward, NULL);
    pthread_barrier_wait(&both_hold);
    if (fixed)
      pthread_mutex_unlock(&first);
    pthread_mutex_lock(&second); /* @forward */
    pthread_mutex_unlock(&second);
    if (!fixed)
      pthread_mutex_unlock(&first);
    pthread_join(thread, NULL);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
