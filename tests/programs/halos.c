/* No MPI. Each rank holds 6 cells of a line, and a halo cell on either side. Rank 2's left halo is stale. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define MANY 300000
struct cell { int id; double mass; };
struct flags { unsigned low : 3; int high : 5; } packed[3] = {{1, -2}, {7, 3}, {2, -9}};

int twice(int n) { return 2 * n; }
double first(double *cells) { return cells[0]; }

int main(void) {
  int rank = atoi(getenv("PMI_RANK"));
  double u[8], edge[3], halo[3], odd[4] = {1, NAN, -INFINITY, 1e300};
  for (int i = 0; i < 8; i++) u[i] = 6 * rank + i;
  if (rank == 2) u[0] = -1;
  for (int i = 0; i < 3; i++) edge[i] = 10 * rank + i, halo[i] = 10 * (rank - 1) + i + (i == 2) * 0.5;
  int grid[2][3] = {{1, 2, 3}, {4, 9, rank}}, n = rank + 1;
  unsigned char bytes[3] = {200, 100, 0};
  float singles[2] = {0.1f, 2};
  long double precise[2] = {1.0L / 3, 2};
  double complex waves[2] = {3 + 4 * I, -I};
  struct cell cells[3] = {{1, 0.5}, {2, 1.5}, {3, rank}};
  const char *name = rank ? "other" : "first";
  double *many = malloc(MANY * sizeof *many);
  for (int i = 0; i < MANY; i++) many[i] = (i * 7919L + rank) % 100003;
  pause(); /* @look */
}
