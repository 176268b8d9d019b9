// The ranks reduce over two communicators in opposite orders.
// ranks: 2
// verdict: deadlock
// says: MPI_Allreduce
// says: at heat
// says: at flow
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm heat, flow;
  MPI_Comm_dup(MPI_COMM_WORLD, &heat);
  MPI_Comm_dup(MPI_COMM_WORLD, &flow);
  double energy = 1.0, mass = 2.0;
  if (rank == 0 || fixed) {
    MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, heat); /* @heat */
    MPI_Allreduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_SUM, flow);
  } else {
    MPI_Allreduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_SUM, flow); /* @flow */
    MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, heat);
  }
  MPI_Comm_free(&heat);
  MPI_Comm_free(&flow);
  MPI_Finalize();
  return 0;
}
