/* Threads that make threads as fast as they can. */
#include "rounds.h"

long births;

void *born(void *unused) { return (void *)__atomic_add_fetch(&births, 1, __ATOMIC_SEQ_CST); }

static void round_of_work(void) {
  pthread_t child;
  pthread_create(&child, NULL, born, NULL);
  pthread_join(child, NULL);
}

int main(int argc, char **argv) {
  long done = run_rounds(argv[1]);
  printf("births=%ld\n", births);
  return done != births;
}
