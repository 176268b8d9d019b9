// Both ranks receive first, while an OpenMP team and threads on a lock and a condition variable sleep.
// ranks: 2
// verdict: deadlock
// says: at waits
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void nothing(void *unused) {}
static void *lock(void *unused) { return pthread_mutex_lock(&held), NULL; }
static void *await(void *unused) { return pthread_mutex_lock(&guard), pthread_cond_wait(&never, &guard), NULL; }

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, level;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  void (*parallel)(void (*)(void *), void *, int, int) = dlsym(dlopen("libgomp.so.1", RTLD_NOW), "GOMP_parallel");
  parallel(nothing, NULL, 3, 0);
  pthread_mutex_lock(&held);
  pthread_create(&thread, NULL, lock, NULL);
  pthread_create(&thread, NULL, await, NULL);
  if (fixed)
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
