// Only the workers join the nonblocking barrier.
// ranks: 3
// verdict: deadlock
// says: MPI_Ibarrier
// says: MPI_Wait
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int worker = rank != 0;
  if (worker || fixed) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  }
  MPI_Finalize();
  return 0;
}
