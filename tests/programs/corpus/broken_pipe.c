// Rank 1 writes to a pipe that it has closed.
// ranks: 2
// verdict: crash
// says: SIGPIPE
// says: at fails
#include <signal.h>
#include <unistd.h>
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, word = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int ends[2];
  signal(SIGPIPE, fixed ? SIG_IGN : SIG_DFL);
  if (rank == 1 && pipe(ends) == 0 && close(ends[0]) == 0)
    word = write(ends[1], "x", 1); /* @fails */
  MPI_Finalize();
  return 0;
}
