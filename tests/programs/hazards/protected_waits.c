/* Each wait has its arguments beside `watched`, and is ended by a signal or by the death of a lock's owner. */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/select.h>
#include <unistd.h>

static void wake(int number) {}
static void *die_holding(void *lock) { return pthread_mutex_lock(lock), NULL; }

static void *write_late(void *cell) {
  usleep(100000);
  *(double *)cell = 1; /* @write */
  return NULL;
}

#define WOKEN(call) (errno = 0, call == -1 && errno == EINTR)

int main(void) {
  double watched[16] = {0};
  struct timespec ages = {1000}, left = {0};
  struct pollfd nothing = {-1};
  sigset_t alarm, none;
  pthread_mutex_t lock;
  pthread_mutexattr_t robust;
  pthread_t other;
  signal(SIGALRM, wake); /* @begin */
  ualarm(50000, 50000);
  const int slept = WOKEN(nanosleep(&ages, &left));
  printf("nanosleep=%d left=%d poll=%d", slept, left.tv_sec > 900 && left.tv_sec < 1000, WOKEN(poll(&nothing, 1, -1)));
  sigemptyset(&none), sigemptyset(&alarm), sigaddset(&alarm, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarm, NULL);
  printf(" sigsuspend=%d", WOKEN(sigsuspend(&none)));
  printf(" ppoll=%d", WOKEN(ppoll(&nothing, 1, &ages, &none)));
  printf(" pselect=%d", WOKEN(pselect(0, NULL, NULL, NULL, &ages, &none)));
  pthread_mutexattr_init(&robust), pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&lock, &robust);
  pthread_create(&other, NULL, die_holding, &lock), pthread_join(other, NULL);
  printf(" owner_died=%d\n", pthread_mutex_trylock(&lock) == EOWNERDEAD), fflush(stdout);
  pthread_create(&other, NULL, write_late, &watched[3]);
  sleep(1);
  return pthread_join(other, NULL);
}
