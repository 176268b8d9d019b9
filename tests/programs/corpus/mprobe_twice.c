// Rank 1 probes again for a message that its first MPI_Mprobe has already taken.
// ranks: 2
// verdict: deadlock
// says: MPI_Mprobe
// says: tag 25
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char name[16] = "mesh.dat";
  if (rank == 0) {
    MPI_Send(name, 9, MPI_CHAR, 1, 25, MPI_COMM_WORLD);
  } else {
    int length;
    MPI_Message message;
    MPI_Status status;
    MPI_Mprobe(0, 25, MPI_COMM_WORLD, &message, &status);
    MPI_Get_count(&status, MPI_CHAR, &length);
    if (!fixed)
      MPI_Mprobe(0, 25, MPI_COMM_WORLD, &message, &status); /* @waits */
    MPI_Mrecv(name, length, MPI_CHAR, &message, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}
