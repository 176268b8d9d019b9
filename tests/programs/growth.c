// Usage: growth threads|depth COUNT.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_barrier_t together;

void gathered(long count) {}

static void *attend(void *unused) {
  pthread_barrier_wait(&together);
  pthread_barrier_wait(&together);
  return NULL;
}

long descend(long depth) {
  long below = -1;
  if (depth > 0)
    descend(depth - 1);
  below = depth; /* @return */
  return below;
}

int main(int argc, char **argv) {
  const long count = atol(argv[2]);
  pthread_t *threads = calloc(count, sizeof *threads);
  pthread_attr_t small;
  if (argv[1][0] == 'd')
    return descend(count) != count;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  pthread_barrier_init(&together, NULL, count + 1);
  for (long i = 0; i < count; i++)
    pthread_create(&threads[i], &small, attend, NULL);
  pthread_barrier_wait(&together);
  gathered(count);
  pthread_barrier_wait(&together);
  for (long i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
  return 0;
}
