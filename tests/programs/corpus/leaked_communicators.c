// Each step duplicates a communicator and never frees it, until the library has no more.
// ranks: 1
// verdict: mpi-error
// needs: MPICH
// says: communicators were never freed, all of them from MPI_Comm_dup
// says: at fails
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 70000; step++) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* @fails */
    if (fixed)
      MPI_Comm_free(&copy);
  }
  MPI_Finalize();
  return 0;
}
