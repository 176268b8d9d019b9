// Rank 0 has nothing to get from rank 1 in these collectives, so it may leave each before rank 1 has come.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, own = 5, all[2] = {0}, counts[2] = {1, 0}, places[2] = {0, 1}, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  usleep(rank * 700000);
  MPI_Gatherv(&own, counts[rank], MPI_INT, all, counts, places, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Scan(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allgatherv(&own, counts[rank], MPI_INT, all, counts, places, MPI_INT, MPI_COMM_WORLD);
  // What is not significant on a rank may be rubbish there.
  MPI_Gatherv(&own, counts[rank], MPI_INT, all, rank ? (int *)8 : counts, places, rank ? MPI_DATATYPE_NULL : MPI_INT, 0,
              MPI_COMM_WORLD);
  printf("all=%d sum=%d\n", all[0], sum);
  return MPI_Finalize();
}
