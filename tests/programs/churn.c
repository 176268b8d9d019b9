// Threads exchange messages under ever new tags, in ever new communicators, and then windows, files and groups come and
// go. It prints how much its mappings grew. With an argument it then hangs on a wrong tag.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

#define THREADS 2

static int rank;
static MPI_Comm parents[THREADS];

static long anonymous_kilobytes(void) {
  char line[256];
  long size = -1;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status))
    sscanf(line, "RssAnon: %ld", &size);
  fclose(status);
  return size;
}

static void *exchange(void *parent) {
  static _Thread_local int tag;
  for (int round = 0; round < 100; round++) {
    MPI_Comm own;
    MPI_Comm_dup(*(MPI_Comm *)parent, &own);
    for (int batch = 0; batch < 2; batch++) {
      MPI_Request requests[256];
      int got[128];
      for (int i = 0; i < 128; i++, tag = (tag + 1) % 32000) {
        MPI_Comm comm = i % 2 ? own : *(MPI_Comm *)parent;
        MPI_Irecv(&got[i], 1, MPI_INT, MPI_ANY_SOURCE, tag, comm, &requests[2 * i]);
        MPI_Isend(&rank, 1, MPI_INT, 1 - rank, tag, comm, &requests[2 * i + 1]);
      }
      MPI_Waitall(256, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Comm_free(&own);
  }
  return NULL;
}

static void use_and_free_handles(int rounds) {
  static int tag;
  for (int round = 0; round < rounds; round++) {
    MPI_Group group;
    MPI_Comm own;
    MPI_Win window;
    MPI_File file;
    int *cell;
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, tag++, &own);
    MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, own, &cell, &window);
    MPI_Win_post(group, 0, window);
    MPI_Win_start(group, 0, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    MPI_File_open(own, "churned", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_close(&file);
    MPI_Comm_free(&own);
    MPI_Group_free(&group);
  }
}

int main(int argc, char **argv) {
  int level, word;
  pthread_t threads[THREADS];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < THREADS; i++)
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
  for (int i = 0; i < THREADS; i++)
    pthread_create(&threads[i], NULL, exchange, &parents[i]);
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);

  exchange(parents);
  use_and_free_handles(30);
  long before = anonymous_kilobytes();
  for (int i = 0; i < 10; i++)
    exchange(parents);
  use_and_free_handles(300);
  if (rank == 0)
    printf("grew %ld kB\n", anonymous_kilobytes() - before), fflush(stdout);

  if (argc > 1 && rank == 0)
    MPI_Send(&rank, 1, MPI_INT, 1, 3, parents[1]); /* @stray */
  if (argc > 1 && rank == 1)
    MPI_Recv(&word, 1, MPI_INT, 0, 4, parents[1], MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
