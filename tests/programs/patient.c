/* An MPI job to attach to: it waits until rank 0 reads a line. */
#include <mpi.h>
#include <stdio.h>
#include <sys/prctl.h>

int rank, total;

int main(int argc, char **argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama */
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    puts("up");
    fflush(stdout);
    getchar();
  }
  MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) /* @after */
    printf("total=%d\n", total);
  return MPI_Finalize();
}
