/* One trap meant for a debugger, and one for the program's own handler. */
#include <signal.h>
#include <stdio.h>

int handled;

#ifdef __aarch64__
#define TRAP "brk #0"
static void on_trap(int signal, siginfo_t *info, void *context) { handled++, ((ucontext_t *)context)->uc_mcontext.pc += 4; }
#else
#define TRAP "int3"
static void on_trap(int signal, siginfo_t *info, void *context) { handled++; }
#endif

int main(void) {
  __asm__(TRAP); /* @trap */
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
  __asm__(TRAP);
  printf("handled=%d\n", handled);
}
