// Rank 1 probes for tag 24, but the message has tag 23.
// ranks: 2
// verdict: deadlock
// says: MPI_Probe
// says: tag 24
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char name[16] = "mesh.dat";
  if (rank == 0) {
    MPI_Send(name, 9, MPI_CHAR, 1, 23, MPI_COMM_WORLD); /* @stray */
  } else {
    int length;
    MPI_Status status;
    MPI_Probe(0, fixed ? 23 : 24, MPI_COMM_WORLD, &status); /* @waits */
    MPI_Get_count(&status, MPI_CHAR, &length);
    MPI_Recv(name, length, MPI_CHAR, 0, status.MPI_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
