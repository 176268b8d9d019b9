// The loop tests the local residual instead of the global one, so rank 0 leaves it first.
// ranks: 2
// verdict: deadlock
// says: MPI_Allreduce
// says: MPI_Finalize
// says: at waits
// says: at leaves
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double local = rank == 0 ? 1.0 : 8.0, global;
  do {
    local /= 2;
    MPI_Allreduce(&local, &global, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); /* @waits */
  } while ((fixed ? global : local) > 0.1);
  MPI_Finalize(); /* @leaves */
  return 0;
}
