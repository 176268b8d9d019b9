// Two threads and their mutexes, with no MPI.
// alone: each takes the mutex that the other holds. watched: the same, beside a thread that stays awake.
// rescued: the main thread locks a mutex twice, and a third thread unlocks it after a while.
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void *backwards(void *unused) {
  pthread_mutex_lock(&second);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(&first); /* @backwards */
  return unused;
}

static void *watch(void *rescues) {
  do
    usleep(1200000);
  while (!rescues);
  pthread_mutex_unlock(&first);
  return NULL;
}

int main(int argc, char **argv) {
  const int is_rescued = !strcmp(argv[1], "rescued");
  pthread_t worker, watcher;
  pthread_barrier_init(&both, NULL, 2);
  pthread_mutex_lock(&first);
  if (!is_rescued) pthread_create(&worker, NULL, backwards, NULL);
  if (strcmp(argv[1], "alone")) pthread_create(&watcher, NULL, watch, is_rescued ? argv : NULL);
  if (is_rescued) return pthread_mutex_lock(&first);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(&second); /* @forwards */
  return 0;
}
