// Two threads and their mutexes, with no MPI.
// alone: each takes the mutex that the other holds. watched: the same, beside a thread that stays awake.
// shared, robust, inheriting: the same, with such mutexes. semaphore: two workers do it, while main waits for them.
// rescued: the main thread locks a mutex twice, and a third thread unlocks it after a while.
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t first, second;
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

static void *forwards(void *unused) {
  pthread_mutex_lock(&first);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(&second); /* @forwards */
  return unused;
}

int main(int argc, char **argv) {
  const char *how = argv[1];
  pthread_t thread;
  pthread_mutexattr_t kind;
  sem_t done;
  pthread_mutexattr_init(&kind);
  if (!strcmp(how, "shared")) pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  if (!strcmp(how, "robust")) pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  if (!strcmp(how, "inheriting")) pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&first, &kind);
  pthread_mutex_init(&second, &kind);
  if (!strcmp(how, "rescued")) {
    pthread_mutex_lock(&first);
    pthread_create(&thread, NULL, watch, argv);
    return pthread_mutex_lock(&first);
  }
  pthread_barrier_init(&both, NULL, 2);
  pthread_create(&thread, NULL, backwards, NULL);
  if (!strcmp(how, "watched")) pthread_create(&thread, NULL, watch, NULL);
  if (!strcmp(how, "semaphore")) {
    sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, forwards, NULL);
    return sem_wait(&done);
  }
  forwards(NULL);
  return 0;
}
