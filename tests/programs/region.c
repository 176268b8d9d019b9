/* Shared and private variables in an OpenMP region. */
#include <omp.h>

int main(void) {
  int shared = 5, untouched = 7, mine, cells[3] = {1, 2, 3};
#pragma omp parallel private(mine) num_threads(3)
  {
    mine = 10 * omp_get_thread_num();
    mine += shared + cells[0]; /* @inside */
  }
  return untouched - 7;
}
