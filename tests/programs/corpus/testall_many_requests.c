// Rank 1 polls 40 receives, and rank 0 leaves out the 30th message, which has tag 129.
// ranks: 2
// verdict: stall
// options: --stall=1
// says: MPI_Irecv from 0, tag 129
// says: at polls
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int cells[40] = {0}, done = 0;
  if (rank == 0) {
    for (int i = 0; i < 40; i++)
      if (i != 29 || fixed)
        MPI_Send(&cells[i], 1, MPI_INT, 1, 100 + i, MPI_COMM_WORLD);
  } else {
    MPI_Request requests[40];
    for (int i = 0; i < 40; i++)
      MPI_Irecv(&cells[i], 1, MPI_INT, 0, 100 + i, MPI_COMM_WORLD, &requests[i]);
    while (!done)
      MPI_Testall(40, requests, &done, MPI_STATUSES_IGNORE); /* @polls */
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
