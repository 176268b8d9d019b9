/* One trap meant for a debugger, and one for the program's own handler. */
#include <signal.h>
#include <stdio.h>

int handled;
static void on_trap(int signal) { handled++; }

int main(void) {
  __asm__("int3"); /* @trap */
  signal(SIGTRAP, on_trap);
  __asm__("int3");
  printf("handled=%d\n", handled);
}
