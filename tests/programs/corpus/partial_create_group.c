// Rank 2 is in the group, but skips MPI_Comm_create_group.
// ranks: 3
// verdict: deadlock
// suspects: [2]
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Group group;
  MPI_Comm team;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  if (rank != 2 || fixed)
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 7, &team); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_Comm_free(&team);
  MPI_Group_free(&group);
  MPI_Finalize();
  return 0;
}
