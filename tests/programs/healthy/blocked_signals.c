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

int main(int argc, char **argv) {
  int size;
  sigset_t all;
  sigfillset(&all);
  signal(SIGTRAP, note);
  sigprocmask(SIG_BLOCK, &all, NULL);
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  dlopen("libanl.so.1", RTLD_NOW);
  show();
  MPI_Finalize();
  show();
  return 0;
}
