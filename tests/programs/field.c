/* A large array that is the same in every rank, but for a NaN and an infinity in rank 5. */
#include <math.h>
#include <stdlib.h>

int main(void) {
  int rank = atoi(getenv("PMI_RANK")), n = 300000, counts[4][4];
  double *cells = malloc(n * sizeof *cells), residual = rank == 5 ? 1000 : rank;
  for (int i = 0; i < n; i++)
    cells[i] = i % 1000;
  for (int i = 0; i < 16; i++)
    counts[i / 4][i % 4] = i;
  if (rank == 5)
    cells[271828] = NAN, cells[3] = INFINITY;
  return 0; /* @look */
}
