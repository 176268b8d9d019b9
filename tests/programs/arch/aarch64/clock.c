/* Goes through a PLT stub into the kernel's library, neither of which has an unwind table. */
#include <time.h>

int main(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  for (;;)
    clock_gettime(CLOCK_MONOTONIC, &now); /* @call */
}
