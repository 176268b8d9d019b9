// Only the rank that writes the log duplicates the communicator for it.
// ranks: 2
// verdict: deadlock
// says: MPI_Comm_dup
// says: MPI_Barrier
// says: at dup
// says: at barrier
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm logging = MPI_COMM_NULL;
  if (rank == 0 || fixed)
    MPI_Comm_dup(MPI_COMM_WORLD, &logging); /* @dup */
  MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  if (logging != MPI_COMM_NULL)
    MPI_Comm_free(&logging);
  MPI_Finalize();
  return 0;
}
