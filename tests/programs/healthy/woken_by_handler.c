// The main threads wait for each other, until a signal handler wakes a thread from a semaphore or a bare futex.
#include <linux/futex.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static sem_t bell;
static volatile int has_rung;

static void ring(int number) {
  has_rung = 1;
  sem_post(&bell);
  syscall(SYS_futex, &has_rung, FUTEX_WAKE_PRIVATE, 1);
}

// Optimised, it is a jump, which leaves no trace of the semaphore on the stack.
__attribute__((noinline)) int await_bell(void) { return sem_wait(&bell); }

static void *send_late(void *rank) {
  while (!has_rung)
    rank ? syscall(SYS_futex, &has_rung, FUTEX_WAIT_PRIVATE, 0, NULL) : await_bell();
  MPI_Send(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD);
  return NULL;
}

int main(int argc, char **argv) {
  int level, rank;
  pthread_t sender;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  sem_init(&bell, 0, 0);
  signal(SIGALRM, ring);
  alarm(1);
  pthread_create(&sender, NULL, send_late, (void *)(long)rank);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_join(sender, NULL);
  puts("woken");
  return MPI_Finalize();
}
