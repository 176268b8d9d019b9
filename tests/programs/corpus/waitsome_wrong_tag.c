// The workers add their rank to the tag, but rank 0 expects tag 41 from both.
// ranks: 3
// verdict: deadlock
// says: MPI_Waitsome
// says: tag 41
// says: at stray
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    int results[2], indices[2], arrived;
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
      MPI_Irecv(&results[i], 1, MPI_INT, i + 1, fixed ? 41 + i : 41, MPI_COMM_WORLD, &requests[i]);
    for (int done = 0; done < 2; done += arrived)
      MPI_Waitsome(2, requests, &arrived, indices, MPI_STATUSES_IGNORE); /* @waits */
  } else {
    int result = rank * rank;
    MPI_Send(&result, 1, MPI_INT, 0, 40 + rank, MPI_COMM_WORLD); /* @stray */
  }
  MPI_Finalize();
  return 0;
}
