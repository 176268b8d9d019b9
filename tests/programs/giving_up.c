// Its handler for SIGSEGV gives up, in the way that argv[1] names.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static char way;
static int *volatile nowhere = (int *)16;

static void give_up(int number) {
  signal(number, SIG_DFL);
  if (way == 'r')
    raise(number);
  if (way == 'e')
    _exit(70);
}

int main(int argc, char **argv) {
  way = argv[1][0];
  signal(SIGSEGV, give_up);
  return *nowhere; /* @fault */
}
