/* Three OpenMP threads that take the same path. No MPI. */
#include <omp.h>
#include <stdio.h>

int results[3], r, q;

int run(void) { return 7; }

int main(void) {
  q = 1;
#pragma omp parallel num_threads(3)
  {
    int mine = 10 * omp_get_thread_num();
    mine += 1; /* @first */
    mine += 1; /* @second */
    results[omp_get_thread_num()] = mine;
  }
  printf("%d %d %d\n", results[0], results[1], results[2]);
  return 0;
}
