// Rank 0 sends on MPI_COMM_WORLD, but rank 1 receives on a duplicate of it.
// ranks: 2
// verdict: deadlock
// says: MPI_Recv
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm solver;
  MPI_Comm_dup(MPI_COMM_WORLD, &solver);
  double tolerance = 1e-6;
  if (rank == 0)
    MPI_Send(&tolerance, 1, MPI_DOUBLE, 1, 3, fixed ? solver : MPI_COMM_WORLD); /* @stray */
  else
    MPI_Recv(&tolerance, 1, MPI_DOUBLE, 0, 3, solver, MPI_STATUS_IGNORE); /* @waits */
  MPI_Comm_free(&solver);
  MPI_Finalize();
  return 0;
}
