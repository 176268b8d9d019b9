// Blocks every signal before it starts MPI, as a program with a thread for signals does, and finds them so at the end.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

static void note(int number) {}

static void show(void) {
  sigset_t mask;
  struct sigaction action;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  sigaction(SIGTRAP, NULL, &action);
  printf("blocked=%d handled=%d\n", sigismember(&mask, SIGTRAP), action.sa_handler == note);
}

static void show_in_handler(int number) { show(); }

int main(int argc, char **argv) {
  int size;
  sigset_t all;
  sigfillset(&all);
  signal(SIGTRAP, SIG_IGN);
  printf("ignored=%d\n", signal(SIGTRAP, SIG_DFL) == SIG_IGN);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = show_in_handler, .sa_mask = all}, NULL);
  raise(SIGUSR1);
  signal(SIGTRAP, note);
  sigprocmask(SIG_BLOCK, &all, NULL);
  raise(SIGTRAP);
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  dlopen("libanl.so.1", RTLD_NOW);
  show();
  MPI_Finalize();
  show();
  printf("still pending=%d\n", sigtimedwait(&all, NULL, &(struct timespec){0}) == SIGTRAP);
  return 0;
}
