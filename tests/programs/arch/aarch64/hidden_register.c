/* Has a value in x7 across system calls, one of which writes to `buffer`. */
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

char buffer[256];
volatile int is_done;

long eighth(long a, long b, long c, long d, long e, long f, long g, long h) { return h; }

long sleep_with_seven(void) {
  struct timespec moment = {0, 200000000};
  long kept;
  asm volatile("mov x7, #77; mov x0, %1; mov x1, #8; mov x2, #0; mov x8, %3; svc #0;"
               "mov x0, %2; mov x1, #0; mov x8, %4; svc #0; mov %0, x7"
               : "=r"(kept)
               : "r"(buffer), "r"(&moment), "i"(SYS_getrandom), "i"(SYS_nanosleep)
               : "x0", "x1", "x2", "x7", "x8", "memory");
  return kept;
}

int main(void) {
  long wrong = 0; /* @start */
  while (!is_done)
    wrong += sleep_with_seven() != 77;
  puts(wrong ? "x7 was lost" : "x7 was kept");
}
