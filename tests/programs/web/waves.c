/* Each rank has one tile of a ripple. The tile with its centre divides by zero. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

#define N 90

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int top = rank / 4 * N, left = rank % 4 * N;
  double height[N][N], energy = 0, total = 0;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) {
      double r = hypot(top + i - 118, left + j - 150) / 7;
      height[i][j] = sin(r) / sqrt(r);
      energy += height[i][j] * height[i][j];
    }
  if (isnan(energy))
    puts("the energy is not a number"); /* @odd */
  MPI_Reduce(&energy, &total, 1, MPI_DOUBLE, MPI_SUM, 0, /* @reduce */
             MPI_COMM_WORLD);
  return MPI_Finalize();
}
