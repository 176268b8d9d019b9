// Rank 0 holds locks on a window while it stands in a receive, and rank 1 wants locks on that window.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static int rank;

static void late(int who) {
  if (rank == who)
    usleep(700000);
}

static void *wake(void *destination) {
  usleep(700000);
  MPI_Send(NULL, 0, MPI_INT, *(int *)destination, 99, MPI_COMM_WORLD);
  return NULL;
}

// Is late by standing in a receive, which its own thread satisfies.
static void stand(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, wake, &rank);
  MPI_Recv(NULL, 0, MPI_INT, rank, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_join(thread, NULL);
}

static MPI_Win window;

static void tell(void) { MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD); }
static void hear(int tag) { MPI_Recv(NULL, 0, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void add(int kind, int target, int assertion) {
  const int one = 1;
  MPI_Win_lock(kind, target, assertion, window);
  MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_unlock(target, window);
}

static void hold(void) {
  // Its own thread ends the receive.
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  tell(), stand();
  MPI_Win_unlock(0, window);
  hear(0);

  // A thread of the rank that waits for the lock ends it.
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  tell(), hear(99);
  MPI_Win_unlock(0, window);
  hear(0);

  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  tell(), hear(0);
  MPI_Win_unlock(0, window);

  MPI_Win_lock_all(0, window);
  tell(), hear(0), stand();
  MPI_Win_unlock_all(window);
  hear(0);

  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, MPI_MODE_NOCHECK, window);
  tell(), hear(0);
  MPI_Win_unlock(0, window);

  // It holds nothing, but a library may need it for progress.
  tell(), late(0), hear(0);
}

static void want(void) {
  pthread_t thread;
  hear(0), add(MPI_LOCK_EXCLUSIVE, 0, 0), tell();

  hear(0);
  pthread_create(&thread, NULL, wake, &(int){0});
  add(MPI_LOCK_SHARED, 0, 0);
  pthread_join(thread, NULL);
  tell();

  // Shared locks do not conflict.
  hear(0);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  stand();
  MPI_Win_unlock(0, window);
  tell();

  hear(0);
  MPI_Win_lock_all(0, window);
  MPI_Win_flush_all(window);
  MPI_Win_unlock_all(window);
  tell(), add(MPI_LOCK_EXCLUSIVE, 1, 0), tell();

  // Nor do locks on different targets.
  hear(0);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, MPI_MODE_NOCHECK, window);
  late(1);
  MPI_Win_unlock(1, window);
  tell();

  hear(0), add(MPI_LOCK_EXCLUSIVE, 0, 0), tell();
}

int main(int argc, char **argv) {
  int level, *cell;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // MPICH 4.0 with UCX needs each rank's part aligned to 16 bytes.
  MPI_Win_allocate(16, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
  *cell = 0;
  MPI_Win_unlock(rank, window);
  MPI_Barrier(MPI_COMM_WORLD);
  rank == 0 ? hold() : want();
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
  printf("rank %d has %d\n", rank, *cell);
  MPI_Win_unlock(rank, window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
