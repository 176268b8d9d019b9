/* Goes through a PLT stub and the loader into the kernel's library. Their unwind tables are missing or wrong. */
#include <time.h>

int main(void) {
  struct timespec now;
  for (;;)
    clock_gettime(CLOCK_MONOTONIC, &now); /* @call */
}
