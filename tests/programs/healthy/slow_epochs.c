// One rank is late for each step of a fence epoch, and of an epoch with post, start, complete and wait.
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

int main(int argc, char **argv) {
  int level, *cell;
  MPI_Win window;
  MPI_Group world, peer;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank, words[] = {10 + rank, 20 + rank, 30 + rank, 40 + rank};
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &other, &peer);
  // MPICH 4.0 with UCX needs each rank's part aligned to 16 bytes.
  MPI_Win_allocate(16, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);

  late(0);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  MPI_Put(&words[0], 1, MPI_INT, other, 0, 1, MPI_INT, window);
  if (rank == 1)
    stand();
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  printf("%d after the fence\n", *cell);

  // Each is origin and target. The post is late, and then the complete.
  late(1);
  MPI_Win_post(peer, 0, window);
  MPI_Win_start(peer, 0, window);
  MPI_Put(&words[1], 1, MPI_INT, other, 0, 1, MPI_INT, window);
  if (rank == 0)
    stand();
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  printf("%d after the wait\n", *cell);

  // The target polls.
  if (rank == 0) {
    MPI_Win_post(peer, 0, window);
    for (int done = 0; !done;)
      MPI_Win_test(window, &done);
    printf("%d after the test\n", *cell);
  } else {
    MPI_Win_start(peer, 0, window);
    MPI_Put(&words[2], 1, MPI_INT, other, 0, 1, MPI_INT, window);
    late(1);
    MPI_Win_complete(window);
  }

  // Open MPI 5 hangs in a wait after MPI_MODE_NOCHECK if the window has had an earlier post.
  MPI_Win_free(&window);
  MPI_Win_allocate(16, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);

  // The origin has completed, and stands in MPI_Win_free before the target waits.
  if (rank == 0)
    MPI_Win_post(peer, MPI_MODE_NOCHECK, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    stand();
    MPI_Win_wait(window);
    printf("%d after the late wait\n", *cell);
  } else {
    MPI_Win_start(peer, MPI_MODE_NOCHECK, window);
    MPI_Put(&words[3], 1, MPI_INT, other, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
  }
  MPI_Win_free(&window);
  MPI_Group_free(&peer);
  MPI_Group_free(&world);
  return MPI_Finalize();
}
