/* Two ranks exchange argv[1] messages. Rank 1 also has threads, a child and a longjmp; argv[2] is a signal for it. */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf escape;

int tiny(int number) { return number + 1; }
void jump(void) { longjmp(escape, 1); }
void *helper(void *nothing) { return nothing; }
void dawdle(void) { usleep(300000); }

void oddities(void) {
  pthread_t thread;
  for (int round = 0; round < 50; round++)
    pthread_create(&thread, NULL, helper, NULL), pthread_join(thread, NULL);
  if (!setjmp(escape))
    jump();
  if (fork() == 0)
    _exit(tiny(0));
  wait(NULL);
}

int main(int argc, char **argv) {
  int rank, count = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 1)
    oddities(), dawdle();
  for (int round = 0; round < atoi(argv[1]); round++) {
    count = tiny(count);
    MPI_Sendrecv_replace(&count, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1 && argc > 2)
    raise(atoi(argv[2]));
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0)
    printf("count=%d\n", count);
  return MPI_Finalize();
}
