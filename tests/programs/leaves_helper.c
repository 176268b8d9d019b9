/* Each rank starts a helper that detaches itself. */
#include <stdio.h>
#include <unistd.h>

int main(void) {
  if (fork() == 0 && daemon(0, 1) == 0)
    printf("helper %d\n", getpid()), fflush(stdout);
  pause();
}
