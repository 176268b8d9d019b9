// The server receives over an intercommunicator from the client's world rank, not its rank in the remote group.
// ranks: 3
// verdict: deadlock
// says: MPI_Recv
// says: tag 35
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int server = rank == 0, client = 1;
  MPI_Comm side, bridge;
  MPI_Comm_split(MPI_COMM_WORLD, server, rank, &side);
  MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, server ? 1 : 0, 99, &bridge);
  int query = 5;
  if (rank == client)
    MPI_Send(&query, 1, MPI_INT, 0, 35, bridge); /* @stray */
  if (server)
    MPI_Recv(&query, 1, MPI_INT, fixed ? client - 1 : client, 35, bridge, MPI_STATUS_IGNORE); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&side);
  MPI_Finalize();
  return 0;
}
