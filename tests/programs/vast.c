/* A terabyte of untouched cells, which no test has the time to read to their end, and a few that have values. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SOME = 4000000 };

double *cells, some[SOME];

static double scaled(register double factor) {
  return some[1] * factor; /* @scale */
}

int main(void) {
  int rank = atoi(getenv("PMI_RANK"));
  cells = mmap(0, 1L << 40, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  some[1] = rank + 1;
  scaled(2.5);
  for (;;)
    usleep(1000); /* @idle */
}
