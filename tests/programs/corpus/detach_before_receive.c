// Rank 0 detaches its buffer before a barrier, and rank 1 receives the buffered megabyte after it.
// ranks: 2
// verdict: deadlock
// needs: rendezvous
// says: MPI_Buffer_detach, waiting for [1]
// says: MPI_Bsend to 1, tag 7
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  static char message[1 << 20], buffer[sizeof message + MPI_BSEND_OVERHEAD];
  if (rank == 0) {
    void *address;
    int size;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend(message, sizeof message, MPI_CHAR, 1, 7, MPI_COMM_WORLD);
    MPI_Buffer_detach(&address, &size); /* @waits */
  } else if (fixed) {
    MPI_Recv(message, sizeof message, MPI_CHAR, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  if (rank == 1 && !fixed)
    MPI_Recv(message, sizeof message, MPI_CHAR, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
