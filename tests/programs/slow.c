// A correct program in which, again and again, all ranks wait for something slow. Each wait outlasts hpd's patience.
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, word;
static sem_t bell;
static MPI_Request outside_work;

static void dawdle(void) { usleep(1200000); }

static void slow_sum(void *in, void *total, int *count, MPI_Datatype *type) { dawdle(); }

static void ring(int number) { sem_post(&bell); }

static void *send_late(void *unused) {
  signal(SIGALRM, ring);
  alarm(2);
  while (sem_wait(&bell))
    continue;
  MPI_Send(&rank, 1, MPI_INT, 1, 1, WORLD);
  return NULL;
}

static void *complete_late(void *unused) {
  dawdle();
  MPI_Grequest_complete(outside_work);
  return NULL;
}

static int query(void *state, MPI_Status *status) { return MPI_Status_set_cancelled(status, 0); }
static int forget(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static int talk_in_finalize(MPI_Comm comm, int key, void *value, void *state) {
  if (rank == 1)
    return MPI_Recv(&word, 1, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
  dawdle();
  return MPI_Send(&word, 1, MPI_INT, 1, 9, WORLD);
}

int main(int argc, char **argv) {
  int level, key;
  pthread_t helper;
  const char *early = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
  if (atoi(early) == 0)
    dawdle();
  sem_init(&bell, 0, 0);
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(WORLD, &rank);

  // A cycle of the main threads, which another thread breaks when a signal wakes it.
  if (rank == 0)
    pthread_create(&helper, NULL, send_late, NULL);
  MPI_Recv(&word, 1, MPI_INT, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
  rank == 0 ? pthread_join(helper, NULL) : MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);

  // Both are inside one call, which has called the program back.
  MPI_Op sum;
  MPI_Op_create(slow_sum, 1, &sum);
  MPI_Allreduce(&rank, &word, 1, MPI_INT, sum, WORLD);
  MPI_Op_free(&sum);

  // A request that no other rank completes.
  if (rank == 0) {
    MPI_Grequest_start(query, forget, cancel, NULL, &outside_work);
    MPI_Request copy = outside_work;
    pthread_create(&helper, NULL, complete_late, NULL);
    MPI_Wait(&copy, MPI_STATUS_IGNORE);
    pthread_join(helper, NULL);
  }
  MPI_Barrier(WORLD);

  // One polls for a message that never comes, and gives up.
  int has_come;
  for (double start = MPI_Wtime(); rank == 0 && MPI_Wtime() < start + 1.2;)
    MPI_Iprobe(1, 2, WORLD, &has_come, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);

  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, talk_in_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Comm_set_attr(WORLD, key, NULL);
  MPI_Finalize();
  if (rank == 0)
    puts("finished");
  return 0;
}
