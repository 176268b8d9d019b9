// Two threads make a communicator each, from two parents with one group and tag, in an order that differs by rank.
// Then rank 2 joins the barrier of the wrong one. Mended, it is only late.
// ranks: 3
// verdict: deadlock
// suspects: [2]
// says: with another communicator
// says: at waits
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static MPI_Comm parents[2], made[2];
static MPI_Group all;
static int rank;

static void *make(void *which) {
  const long index = (long)which;
  if (index == rank % 2)
    usleep(100000);
  MPI_Comm_create_group(parents[index], all, 0, &made[index]);
  return NULL;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int level;
  pthread_t threads[2];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  for (long i = 0; i < 2; i++)
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
  for (long i = 0; i < 2; i++)
    pthread_create(&threads[i], NULL, make, (void *)i);
  for (long i = 0; i < 2; i++)
    pthread_join(threads[i], NULL);
  if (rank == 2 && fixed)
    sleep(3);
  MPI_Barrier(made[rank == 2 && !fixed]); /* @waits */
  MPI_Finalize();
  return 0;
}
