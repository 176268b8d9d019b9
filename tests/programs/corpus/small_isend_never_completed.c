// Of three small sends, which the library finishes at once, one is never waited for.
// ranks: 2
// verdict: ok
// says: never completed: [0] MPI_Isend to 1, tag 41
// says: at posted
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int word = 1;
  MPI_Request first, second, third;
  if (rank == 0) {
    MPI_Isend(&word, 1, MPI_INT, 1, 40, MPI_COMM_WORLD, &first);
    MPI_Isend(&word, 1, MPI_INT, 1, 41, MPI_COMM_WORLD, &second); /* @posted */
    MPI_Isend(&word, 1, MPI_INT, 1, 42, MPI_COMM_WORLD, &third);
    MPI_Wait(&first, MPI_STATUS_IGNORE);
    MPI_Request_free(&third);
    MPI_Request copy = second;
    if (fixed)
      MPI_Wait(&copy, MPI_STATUS_IGNORE);
  }
  for (int tag = 40; rank == 1 && tag <= 42; tag++)
    MPI_Recv(&word, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
