/* Optimised, each `kept` lives in d8 across its call. */
#include <stdio.h>

volatile double seed = 2.5;

__attribute__((noipa)) double deep(void) {
  return seed; /* @deep */
}

__attribute__((noipa)) double middle(void) {
  double kept = seed * 3;
  return deep() + kept;
}

int main(void) {
  double kept = seed;
  printf("%g\n", middle() + kept);
}
