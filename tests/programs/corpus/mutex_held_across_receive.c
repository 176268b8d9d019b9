// Rank 0 holds a mutex while it waits for an answer, and its thread needs that mutex to send the question.
// ranks: 2
// verdict: deadlock
// says: for guard, which thread 0 holds
// says: thread 0 in MPI_Recv
// says: at locks
// says: at holds
// says: at waits
#include <mpi.h>
#include <pthread.h>

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

static void *ask(void *unused) {
  pthread_mutex_lock(&guard); /* @locks */
  MPI_Send(NULL, 0, MPI_INT, 1, 7, MPI_COMM_WORLD);
  pthread_mutex_unlock(&guard);
  return NULL;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    pthread_t thread;
    pthread_mutex_lock(&guard);
    pthread_create(&thread, NULL, ask, NULL);
    if (fixed)
      pthread_mutex_unlock(&guard);
    MPI_Recv(NULL, 0, MPI_INT, 1, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @holds */
    if (!fixed)
      pthread_mutex_unlock(&guard);
    pthread_join(thread, NULL);
  } else {
    MPI_Recv(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
    MPI_Send(NULL, 0, MPI_INT, 0, 8, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
