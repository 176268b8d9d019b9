/* Prints the monotonic clock before and after each call of mark, over more than a second. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { CALLS = 20000 };
static long before[CALLS], after[CALLS];

__attribute__((no_instrument_function)) static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

void mark(void) {}

int main(void) {
  for (int i = 0; i < CALLS; i++) {
    if (i % 1000 == 0)
      usleep(70000);
    before[i] = now();
    mark();
    after[i] = now();
  }
  FILE *file = fopen("stamps", "w");
  for (int i = 0; i < CALLS; i++)
    fprintf(file, "%ld %ld\n", before[i], after[i]);
  return fclose(file);
}
