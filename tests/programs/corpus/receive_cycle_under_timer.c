// Both ranks receive first, and spend much of their time in a timer's handler.
// ranks: 2
// verdict: deadlock
// says: no rank can proceed
// says: [0]  MPI_Recv from 1
// says: [1]  MPI_Recv from 0
// says: at waits
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

static void sample(int number) {
  for (volatile int i = 0; i < 20000; i++)
    continue;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  signal(SIGALRM, sample);
  ualarm(200, 200);
  if (fixed)
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
  ualarm(0, 0);
  MPI_Finalize();
  return 0;
}
