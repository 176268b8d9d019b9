// One rank is late for persistent collectives, for partitions and in a session that outlives MPI_Finalize.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static int rank;

static void late(int who) {
  if (rank == who)
    usleep(700000);
}

// Open MPI 5 has these calls, but says that it is MPI 3.1.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
// The ranks start the two in opposite orders, except under Intel MPI, which then gives a wrong sum.
static void persistent(void) {
#ifdef I_MPI_VERSION
  const int first = 0;
#else
  const int first = rank;
#endif
  int word = rank + 1, sum;
  MPI_Request requests[2];
  MPI_Allreduce_init(&word, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  for (int round = 0; round < 2; round++, word *= 10) {
    MPI_Start(&requests[first]);
    late(round);
    MPI_Start(&requests[1 - first]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    printf("sum %d\n", sum);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void *finish(void *request) {
  late(0);
  MPI_Pready_range(1, 2, *(MPI_Request *)request);
  return NULL;
}

// Both main threads wait while another has yet to make partitions ready.
static void partitioned(void) {
  int cells[4] = {0};
  pthread_t thread;
  MPI_Request request;
  if (rank == 0) {
    for (int i = 0; i < 4; i++)
      cells[i] = i + 1;
    MPI_Psend_init(cells, 4, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Pready(3, request);
    MPI_Pready(0, request);
    MPI_Request copy = request;
    pthread_create(&thread, NULL, finish, &copy);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
  } else {
    MPI_Precv_init(cells, 4, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("cells %d %d %d %d\n", cells[0], cells[1], cells[2], cells[3]);
  }
  MPI_Request_free(&request);
}

static void converse(MPI_Comm comm, const char *occasion) {
  int word;
  late(0);
  MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &word, 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
  printf("%d %s\n", word, occasion);
}

static void run_and_finalize(void) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm all;
  persistent();
  partitioned();
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  late(1);
  MPI_Comm_create_from_group(group, "slow", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
  converse(all, "before MPI_Finalize");
  MPI_Finalize();
  converse(all, "after MPI_Finalize");
  MPI_Comm_free(&all);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
}
#else
static void run_and_finalize(void) { late(1), MPI_Finalize(); }
#endif

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  run_and_finalize();
  printf("rank %d ends\n", rank);
  return 0;
}
