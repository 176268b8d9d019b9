/* Sums the numbers next to a pending buffer with SVE, and with an argument the buffer too. */
#include <mpi.h>

double sent[4], all[64] __attribute__((aligned(256))), sum;

__attribute__((noipa)) double total(double *numbers, int count) {
  double result = 0;
  for (int i = 0; i < count; i++) result += numbers[i]; /* @sum */
  return result;
}

int main(int argc, char **argv) {
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Irecv(all + 5, 4, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
  sum = total(all + 1, argc > 1 ? 8 : 3) + total(all + 2, 3);
  MPI_Send(sent, 4, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Finalize();
}
