#include <signal.h>
#include <stdio.h>

int main(void) {
  puts("stopping");
  raise(SIGSTOP);
  puts("continued");
}
