/* Three threads count with load-exclusive and store-exclusive. `padded` is too large for the debug registers. */
#include <pthread.h>
#include <stdio.h>

long counter, padded[64];

void add_one(long *place) {
  asm volatile("mov x9, %0" : : "r"(place) : "x9");
  asm volatile("1: ldxr x10, [x9]" : : : "x10");                    /* @load */
  asm volatile("add x10, x10, #1" : : : "x10");                     /* @inside */
  asm volatile("stxr w11, x10, [x9]" : : : "x11", "memory");        /* @store */
  asm volatile("cbnz w11, 1b");                                     /* @retry */
}

static void *work(void *unused) {
  for (int i = 0; i < 20; i++)
    add_one(&counter), add_one(&padded[9]);
  return NULL;
}

int main(void) {
  pthread_t threads[3];
  add_one(&(long){0});
  for (int i = 0; i < 3; i++)
    pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < 3; i++)
    pthread_join(threads[i], NULL);
  printf("counter=%ld padded=%ld\n", counter, padded[9]);
}
