// Rank 1 joins the exchange only after a message that rank 0 sends once it is over.
// ranks: 2
// verdict: deadlock
// says: MPI_Alltoallv, waiting for [1]
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int out[2] = {0}, in[2], counts[2] = {1, 1}, places[2] = {0, 1};
  if (rank == 1 && !fixed)
    MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, MPI_COMM_WORLD); /* @waits */
  if (rank == 0 && !fixed)
    MPI_Send(out, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
