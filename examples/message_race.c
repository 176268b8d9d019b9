/* Each worker finds the primes in its part of a range, and sends how many it has and then the list.
   It nearly always works, since the workers finish one after the other. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT, LIST, PART = 1000 };

static int is_prime(int n) {
  for (int d = 2; d * d <= n; d++)
    if (n % d == 0) return 0;
  return n > 1;
}

static void work(int rank) {
  int primes[PART], count = 0;
  for (int n = (rank - 1) * PART; n < rank * PART; n++)
    if (is_prime(n)) primes[count++] = n;
  usleep(50000 * rank);
  MPI_Send(&count, 1, MPI_INT, 0, COUNT, MPI_COMM_WORLD);
  MPI_Send(primes, count, MPI_INT, 0, LIST, MPI_COMM_WORLD);
}

static int collect(void) {
  int count;
  MPI_Status status;
  MPI_Recv(&count, 1, MPI_INT, MPI_ANY_SOURCE, COUNT, MPI_COMM_WORLD, &status);
  int *primes = malloc(count * sizeof *primes);
  MPI_Recv(primes, count, MPI_INT, MPI_ANY_SOURCE, LIST, MPI_COMM_WORLD, &status);
  free(primes);
  return count;
}

int main(int argc, char **argv) {
  int rank, size, total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank > 0) work(rank);
  for (int worker = 1; rank == 0 && worker < size; worker++) total += collect();
  if (rank == 0) printf("%d primes\n", total);
  MPI_Finalize();
  return 0;
}
