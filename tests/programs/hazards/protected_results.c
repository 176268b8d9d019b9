/* System calls that take effect before they write their result, which here lies beside a watched array. */
#include <signal.h>
#include <stdio.h>

struct {
  long watched[8];
  sigset_t before;
  siginfo_t taken;
} page __attribute__((aligned(4096)));

int main(void) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, SIGUSR1);
  sigprocmask(SIG_BLOCK, &one, &page.before);
  raise(SIGUSR1);
  int taken = sigtimedwait(&one, &page.taken, &(struct timespec){0});
  printf("was_blocked=%d taken=%d\n", sigismember(&page.before, SIGUSR1), taken == SIGUSR1);
}
