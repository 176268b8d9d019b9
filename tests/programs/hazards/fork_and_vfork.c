/* Each kind of child runs code that has a breakpoint in it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

long big[64];

int shared(int status) { return status; }

static int status_of(pid_t child) {
  int status;
  waitpid(child, &status, 0);
  return WEXITSTATUS(status);
}

int main(void) {
  pid_t child = fork();
  if (child == 0)
    _exit(shared(++big[1] + 6));
  int forked = status_of(child);
  if ((child = vfork()) == 0)
    _exit(shared(8));
  printf("fork=%d vfork=%d system=%d\n", forked, status_of(child), system("exit 9") >> 8);
  return shared(0);
}
