/* Every kind of control flow that a step must follow. */
#include <setjmp.h>
#include <stdlib.h>

jmp_buf escape;
long spins;

int factorial(int n) {
  if (n <= 1)                  /* @test */
    return 1;                  /* @base */
  return n * factorial(n - 1); /* @recurse */
} /* @factorial_end */

int twice(int operand) { return 2 * operand; /* @twice */ }

int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }

void leap(void) {
  longjmp(escape, 1);
}

int main(void) {
  int (*pointer)(int) = twice, items[] = {3, 1, 2};
  int result = factorial(4); /* @call_factorial */
  result = pointer(2);       /* @call_pointer */
  switch (result) {          /* @switch */
  case 0: result = 10; break;
  case 1: result = 11; break;
  case 2: result = 12; break;
  case 3: result = 13; break;
  case 4:
    result = 14; /* @case */
    break;
  case 5: result = 15; break;
  }
  qsort(items, 3, sizeof *items, compare); /* @sort */
  while (spins < 30000000) spins++;        /* @loop */
  if (!setjmp(escape))                     /* @jump */
    leap();                                /* @call_leap */
  return 0;                                /* @landed */
}
