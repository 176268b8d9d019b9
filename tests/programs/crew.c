/* Three workers that take turns, so that every thread's place is known whenever one of them stops. */
#include <pthread.h>

volatile int arrived, turn;
int done;

void chore(int id) {
  int doubled = 2 * id; /* @chore */
  done += doubled;      /* @count */
}

static void *work(void *number) {
  int id = (long)number;
  for (arrived++; turn != id;) {} /* @queue */
  chore(id);
  for (turn++;;) {}
}

int main(void) {
  pthread_t thread;
  for (long id = 1; id <= 3; id++) {
    pthread_create(&thread, NULL, work, (void *)id);
    while (arrived < id) {}
  }
  for (turn = 1; turn < 4;) {} /* @start */
  return done;                 /* @end */
}
