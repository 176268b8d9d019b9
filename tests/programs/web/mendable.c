/* Both ranks wait to receive, unless a file called mended exists. Then they go on for ever, in a recursion. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static void descend(int depth) {
  if (depth > 0)
    descend(depth - 1); /* @again */
  else
    usleep(10000); /* @bottom */
}

int main(int argc, char **argv) {
  int rank, count = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0)
    puts("started");
  fflush(stdout);
  if (access("mended", F_OK) != 0)
    MPI_Recv(&count, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (;;) {
    /* @blank */
    descend(3); /* @lap */
    count++;
  }
}
