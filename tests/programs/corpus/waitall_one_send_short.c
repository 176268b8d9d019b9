// Rank 1 posts two receives with the same tag, but rank 0 sends only one message.
// ranks: 2
// verdict: deadlock
// says: MPI_Waitall
// says: tag 14
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double rows[2][4] = {{0}};
  if (rank == 0) {
    for (int row = fixed ? 0 : 1; row < 2; row++)
      MPI_Send(rows[row], 4, MPI_DOUBLE, 1, 14, MPI_COMM_WORLD);
  } else {
    MPI_Request requests[2];
    for (int row = 0; row < 2; row++)
      MPI_Irecv(rows[row], 4, MPI_DOUBLE, 0, 14, MPI_COMM_WORLD, &requests[row]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* @waits */
  }
  MPI_Finalize();
  return 0;
}
