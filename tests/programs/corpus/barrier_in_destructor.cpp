// Rank 0 ends a phase, whose destructor is a barrier, before it sends what rank 1 needs within that phase.
// ranks: 2
// verdict: deadlock
// says: MPI_Barrier
// says: MPI_Recv
// says: at barrier
// says: at receive
#include <mpi.h>
#include <vector>

struct Phase {
  ~Phase() {
    MPI_Barrier(MPI_COMM_WORLD); /* @barrier */
  }
};

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::vector<double> weights(4, 0.25);
  {
    Phase setup;
    if (rank == 1)
      MPI_Recv(weights.data(), 4, MPI_DOUBLE, 0, 37, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @receive */
    else if (fixed)
      MPI_Send(weights.data(), 4, MPI_DOUBLE, 1, 37, MPI_COMM_WORLD);
  }
  if (rank == 0 && !fixed)
    MPI_Send(weights.data(), 4, MPI_DOUBLE, 1, 37, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
