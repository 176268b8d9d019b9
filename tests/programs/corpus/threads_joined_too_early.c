// Rank 0 joins its two listening threads before it sends the order that rank 1 would answer.
// ranks: 2
// verdict: deadlock
// says: tag 61
// says: tag 62
// says: at listens
// says: at waits
#include <mpi.h>
#include <pthread.h>

void *listener(void *tag) {
  int answer;
  MPI_Recv(&answer, 1, MPI_INT, 1, *(int *)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @listens */
  return NULL;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, provided, order = 1, tags[2] = {61, 62};
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
      pthread_create(&threads[i], NULL, listener, &tags[i]);
    if (fixed)
      MPI_Send(&order, 1, MPI_INT, 1, 60, MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++)
      pthread_join(threads[i], NULL);
    if (!fixed)
      MPI_Send(&order, 1, MPI_INT, 1, 60, MPI_COMM_WORLD);
  } else {
    MPI_Recv(&order, 1, MPI_INT, 0, 60, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @waits */
    for (int i = 0; i < 2; i++)
      MPI_Send(&order, 1, MPI_INT, 0, tags[i], MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
