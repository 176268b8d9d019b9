/* A NaN in libm, another in a thread of the program's own, and an overflow. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

volatile double zero, minus_one = -1, large = 1e300, library, own;

static void *work(void *unused) {
  own = zero / zero; /* @born */
  return NULL;
}

int main(void) {
  pthread_t thread;
  library = log(minus_one); /* @library */
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  large *= large; /* @overflow */
  printf("%d %d %d\n", !!isnan(library), !!isnan(own), !!isinf(large));
}
