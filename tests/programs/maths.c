// Each line makes one NaN or infinity in the maths library, and the loop makes two.
#include <fenv.h>
#include <math.h>
#include <stdio.h>

volatile double minus_one = -1, zero, result;

int main(void) {
  result = sqrt(minus_one);      /* @sqrt */
  result = pow(minus_one, 0.4);  /* @pow */
  result = acos(2 * minus_one);  /* @acos */
  result = exp(-1e4 * minus_one); /* @exp */
  for (int i = 0; i < 2; i++)
    result = logf(i ? zero : minus_one); /* @log */
  printf("%g flags=%d\n", result, fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO));
}
