// Rank 1 probes every 50 ms for an order that rank 0 never sends.
// ranks: 2
// verdict: stall
// options: --stall=1
// says: MPI_Iprobe from 0, tag 7, in MPI_COMM_WORLD, polling
// says: at polls
// says: at waits
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && fixed)
    MPI_Send(NULL, 0, MPI_INT, 1, 7, MPI_COMM_WORLD);
  if (rank == 1) {
    for (int found = 0; !found; usleep(50000))
      MPI_Iprobe(0, 7, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); /* @polls */
    MPI_Recv(NULL, 0, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
