/* Meets hpd's traps and faults with their signals blocked or ignored, and says each time whether they still are. */
#include <signal.h>
#include <stdio.h>

int one = 1, watched[100] __attribute__((aligned(4096)));

void visit(int *pointer) {
  one += !pointer - !pointer; /* @visit */
}

static void note(int number) {}

static int survives(int number, void (*action)(int), int how) {
  sigset_t only, mask;
  struct sigaction now;
  sigemptyset(&only), sigaddset(&only, number);
  signal(number, action);
  sigprocmask(how, &only, NULL);
  visit(&one), visit(NULL), visit((int *)0xdeadbeef000);
  watched[99] = 0;
  sigaction(number, NULL, &now);
  sigprocmask(SIG_UNBLOCK, &only, &mask);
  return sigismember(&mask, number) == (how == SIG_BLOCK) && now.sa_handler == action;
}

int main(void) {
  printf("segv=%d", survives(SIGSEGV, note, SIG_BLOCK));
  printf("%d", survives(SIGSEGV, SIG_DFL, SIG_BLOCK));
  printf("%d", survives(SIGSEGV, SIG_IGN, SIG_UNBLOCK));
  printf("%d", survives(SIGSEGV, note, SIG_UNBLOCK));
  printf(" trap=%d", survives(SIGTRAP, note, SIG_BLOCK));
  printf("%d\n", survives(SIGTRAP, SIG_DFL, SIG_BLOCK));
  signal(SIGTRAP, SIG_IGN), visit(NULL), raise(SIGTRAP);
}
