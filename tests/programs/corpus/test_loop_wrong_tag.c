// Rank 0 sends with tag 7, but rank 1 polls a receive with tag 8.
// ranks: 2
// verdict: stall
// options: --stall=1
// says: MPI_Test, polling for [0]
// says: but rank 1 expects tag 8
// says: at polls
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int steps = 100, done = 0;
  if (rank == 0) {
    MPI_Send(&steps, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
  } else {
    MPI_Request request;
    MPI_Irecv(&steps, 1, MPI_INT, 0, fixed ? 7 : 8, MPI_COMM_WORLD, &request);
    while (!done)
      MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* @polls */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
