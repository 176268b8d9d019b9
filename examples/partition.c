/* The ranks add up 1 to 1002 between them. The answer should be 502503, and is not. */
#include <mpi.h>
#include <stdio.h>

#define COUNT 1002

struct share {
  int first, last;
};

static struct share share_of(int rank, int size) {
  int each = COUNT / size;
  return (struct share){rank * each + 1, (rank + 1) * each};
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  struct share mine = share_of(rank, size);
  long sum = 0, total = 0;
  for (int i = mine.first; i <= mine.last; i++)
    sum += i;
  MPI_Reduce(&sum, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0)
    printf("total = %ld\n", total);
  MPI_Finalize();
  return 0;
}
