/* An OpenMP team that counts until it is told to end. It also compiles as C++. */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

volatile long ticks[3];
volatile int finish;

int tenfold(int n) { return 10 * n; }

void work(int me) {
  int share = me; /* @enter */
  share += 100; /* @second */
  while (!finish) { /* @loop */
    ticks[me]++; /* @tick */
    usleep(1000);
  }
}

void solve(int rounds) {
  int before = rounds + 1; /* @before */
#pragma omp parallel num_threads(3) /* @region */
  {
    work(omp_get_thread_num()); /* @body */
  }
  printf("rounds=%d\n", before - 1); /* @after */
}

int main(void) {
  int answer = 42;
  solve(3); /* @call */
  return answer - 42;
}
