/* A master hands out so many tasks, each of so many turns of work, and takes the results in the way that is named. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static MPI_Status take(const char *way, long *result) {
  MPI_Status status;
  MPI_Request request;
  int found = 0;
  if (!strcmp(way, "test")) {
    MPI_Irecv(result, 1, MPI_LONG, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    while (!found) MPI_Test(&request, &found, &status);
  } else if (!strcmp(way, "iprobe")) {
    while (!found) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    MPI_Recv(result, 1, MPI_LONG, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, &status);
  } else {
    MPI_Recv(result, 1, MPI_LONG, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  }
  return status;
}

int main(int argc, char **argv) {
  int rank, size;
  long tasks = atol(argv[2]), turns = atol(argv[3]), task = 0, result = 0, total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double start = MPI_Wtime();
  for (long asked = 0; rank == 0 && asked < tasks + size - 1; asked++) {
    int worker = take(argv[1], &result).MPI_SOURCE;
    total += result, task = asked < tasks ? asked : -1;
    MPI_Send(&task, 1, MPI_LONG, worker, 0, MPI_COMM_WORLD);
  }
  while (rank > 0 && task >= 0) {
    MPI_Send(&result, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&task, 1, MPI_LONG, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (volatile long turn = 0; turn < turns; turn++) result = task % 7;
  }
  if (rank == 0) printf("total=%ld ns=%.1f\n", total, (MPI_Wtime() - start) / tasks * 1e9);
  MPI_Finalize();
  return 0;
}
