// Both ranks receive first, in a session and without MPI_Init.
// ranks: 2
// verdict: deadlock
// needs: MPI 4
// says: at waits
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Session session;
  MPI_Group group;
  MPI_Comm all;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "cycle", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
  MPI_Comm_rank(all, &rank);
  if (rank == 0 && fixed)
    MPI_Send(NULL, 0, MPI_INT, 1, 7, all);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 7, all, MPI_STATUS_IGNORE); /* @waits */
  if (rank == 1 || !fixed)
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, 7, all);
  MPI_Comm_free(&all);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  return 0;
}
