// Rank 1 joins the broadcast only after a message that the root sends once it has left the broadcast.
// ranks: 2
// verdict: deadlock
// options: --sync
// says: MPI_Bcast
// says: MPI_Recv
// says: at bcast
// says: at receive
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int steps = 100, share = 50;
  if (rank == 1 && !fixed)
    MPI_Recv(&share, 1, MPI_INT, 0, 36, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @receive */
  MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD); /* @bcast */
  if (rank == 0)
    MPI_Send(&share, 1, MPI_INT, 1, 36, MPI_COMM_WORLD);
  else if (fixed)
    MPI_Recv(&share, 1, MPI_INT, 0, 36, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
