/* Values flow from the highest rank to the lowest. The argument names a slip, which the highest rank makes in step 5. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CELLS 24
#define SLIPS(name) (argc > 1 && strcmp(argv[1], name) == 0 && rank == size - 1 && step == 5)

struct particle {
  int id;
  double place[2];
};

int main(int argc, char **argv) {
  int rank, size, lengths[2] = {1, 2}, from;
  double own[CELLS], carried = 0, total;
  struct particle particles[3];
  MPI_Aint places[2] = {0, 8};
  MPI_Datatype members[2] = {MPI_INT, MPI_DOUBLE}, particle;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Type_create_struct(2, lengths, places, members, &particle);
  MPI_Type_commit(&particle);
  int n = CELLS / size;
  for (int step = 1; step <= 8; step++) {
    /* The padding differs in each run. */
    memset(particles, getpid(), sizeof particles);
    for (int i = 0; i < 3; i++) particles[i].id = i, particles[i].place[0] = step, particles[i].place[1] = i + 0.5;
    if (rank < size - 1) MPI_Recv(&carried, 1, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else carried = step;
    for (int i = 0; i < n; i++) own[i] = (rank * n + i) * 100 + step;
    if (SLIPS("value")) carried += 0.25, usleep(200000);
    if (SLIPS("rounding")) carried *= 1 + 1e-14, own[1] *= 1 + 1e-14;
    if (SLIPS("element")) own[2] = -1;
    if (SLIPS("member")) particles[2].place[1] = 9;
    if (SLIPS("crash")) abort();
    if (SLIPS("call")) MPI_Barrier(MPI_COMM_SELF); /* @call */
    if (SLIPS("skip")) n = 0;
    if (n > 0) total = step; /* @stepped */
    if (rank > 0) MPI_Send(&carried, !SLIPS("count"), MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD); /* @pass */
    MPI_Bcast(particles, 3, particle, size - 1, MPI_COMM_WORLD); /* @share */
  }
  /* The order of the sum and the time differ in each run, unless the second follows the first. */
  if (rank > 0) usleep(getpid() % 7 * 1000), MPI_Send(&rank, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
  for (int i = 1; rank == 0 && i < size; i++) {
    MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    total = total * 10 + from + MPI_Wtime();
  }
  MPI_Bcast(&total, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Type_free(&particle);
  MPI_Finalize();
  return 0;
}
