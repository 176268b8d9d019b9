// Rank 1 checks a sum that only rank 0 was given, and exits with status 3.
// ranks: 2
// verdict: exit
// says: [1] exited with status 3
#include <mpi.h>
#include <stdlib.h>

void verify(int total, int expected) {
  if (total != expected)
    exit(3);
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int one = 1, total = 0;
  MPI_Reduce(&one, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  if (rank == 0 || !fixed)
    verify(total, size);
  return 0;
}
