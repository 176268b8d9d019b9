// Rank 2 names another tag than the rest when they make a communicator from a group.
// ranks: 3
// verdict: deadlock
// needs: MPI 4
// suspects: [2]
// says: with another tag, group or communicator
// says: at waits
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Session session;
  MPI_Group world;
  MPI_Comm solver;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
  MPI_Group_rank(world, &rank);
  const char *tag = rank == 2 && !fixed ? "solver-2" : "solver";
  MPI_Comm_create_from_group(world, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &solver); /* @waits */
  MPI_Comm_free(&solver);
  MPI_Group_free(&world);
  return MPI_Session_finalize(&session);
}
