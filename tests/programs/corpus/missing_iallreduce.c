// The rank with no particles does not start the nonblocking sum.
// ranks: 2
// verdict: deadlock
// says: MPI_Iallreduce
// says: MPI_Wait
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int particles = rank == 0 ? 12 : 0, total = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  if (particles > 0 || fixed)
    MPI_Iallreduce(&particles, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE); /* @waits */
  MPI_Finalize();
  return 0;
}
