/* Keeps values in the upper lanes of SVE registers, and in a predicate, across a line and a store. */
#include <stdio.h>

long stored[64];
double weight = 2;

double halve(double x) { return x / 2; }

int main(void) {
  long lanes, wrong = 0;
  asm volatile("cntd %0; ptrue p1.d; index z0.d, #7, #1; index z1.d, #0, #2" : "=r"(lanes));
  asm volatile("nop"); /* @between */
  asm volatile("add z0.d, z0.d, z1.d; st1d z0.d, p1, [%0]" : : "r"(stored) : "memory");
  for (long lane = 0; lane < lanes; lane++)
    wrong += stored[lane] != 7 + 3 * lane;
  puts(wrong || lanes < 4 ? "damaged" : "whole");
}
