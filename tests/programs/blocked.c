/* Waits in a system call, or with MPI in a receive, and says how that ended. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

int ends[2];

double third(double x) { errno = 0; return getppid() ? x / 3 : 0; }
long feed(void) { return write(ends[1], "x", 1); }

#ifdef WITH_MPI
#include <mpi.h>

int total(int mine) {
  int sum;
  MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return sum;
}

int main(int argc, char **argv) {
  int rank, got = 42;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) /* @ready */
    MPI_Send(&got, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* @send */
  else
    MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("got %d\n", got);
  return MPI_Finalize();
}
#else
int main(void) {
  char got = '?';
  pipe(ends);
  long count = read(ends[0], &got, 1); /* @ready */
  printf("read %ld %c\n", count, got);
}
#endif
