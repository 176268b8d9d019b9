/* Arrays whose every element is known from its indices and the rank. No MPI. */
#include <math.h>
#include <stdlib.h>

double field[1200][1000], ramp[100000], line[1280000];
long cube[3][4][5];

int main(void) {
  int rank = atoi(getenv("PMI_RANK"));
  for (int i = 0; i < 1200; i++)
    for (int j = 0; j < 1000; j++)
      field[i][j] = rank * 1000 + j;
  for (int i = 0; i < 100000; i++)
    ramp[i] = i % 100;
  for (int i = 0; i < 1280000; i++)
    line[i] = i;
  for (int i = 0; i < 60; i++)
    cube[i / 20][i / 5 % 4][i % 5] = 9007199254740993 + i;
  double uneven[10 + 990 * rank];
  for (int i = 0; i < 10 + 990 * rank; i++)
    uneven[i] = 1000000 + (i == 700);
  if (rank == 1)
    field[700][123] = NAN, ramp[54321] = 5000;
  return 0; /* @look */
}
