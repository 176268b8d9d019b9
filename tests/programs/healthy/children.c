// Starts children in each way, and rank 1 waits meanwhile.
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank, status;
  char line[20];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    if (fork() == 0)
      signal(SIGINT, SIG_IGN), dlopen("libanl.so.1", RTLD_NOW), signal(SIGABRT, SIG_DFL), abort();
    wait(&status);
    printf("fork: signal %d\n", WTERMSIG(status));
    if (vfork() == 0)
      signal(SIGINT, SIG_DFL), execlp("false", "false", NULL);
    wait(&status);
    printf("vfork: %d\n", WEXITSTATUS(status));
    printf("system: %d\n", WEXITSTATUS(system("sleep 0.8; exit 9")));
    printf("popen: %s", fgets(line, sizeof line, popen("echo said", "r")));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
