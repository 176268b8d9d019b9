// Crashes beside text that looks like markup. With an argument it recovers.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf safety;

static void escape(int number) { siglongjmp(safety, 1); }

int main(int argc, char **argv) {
  if (argc > 1)
    signal(SIGSEGV, escape);
  const char *text = "</td><script>alert(1)</script>";
  for (volatile int round = 0; round < 3; round++)
    if (!sigsetjmp(safety, 1))
      *(volatile int *)0 = *text; // @fault
  puts("recovered");
  return 0;
}
