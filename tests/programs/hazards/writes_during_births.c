/* One thread writes to a large array while the main thread starts others. */
#include <pthread.h>

static volatile long large[8192] __attribute__((aligned(1 << 16)));

static void *nothing(void *unused) { return NULL; }

static void *write_all(void *unused) {
  for (int i = 0; i < 200; i++) large[9]++;
  return NULL;
}

int main(void) {
  pthread_t writer, other;
  pthread_create(&writer, NULL, write_all, NULL);
  while (large[9] < 200) pthread_create(&other, NULL, nothing, NULL), pthread_join(other, NULL);
  return pthread_join(writer, NULL);
}
