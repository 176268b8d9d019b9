// Recovers from each fatal signal, as a collector or a virtual machine does.
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static char *page, spare_stack[1 << 16];
static sigjmp_buf safety;
static volatile int zero;

static void unlock(int number) { mprotect(page, 4096, PROT_READ | PROT_WRITE); }
static void escape(int number) { siglongjmp(safety, number); }
static int descend(volatile char *above) {
  volatile char here[4000] = {0};
  return descend(here) + *above;
}

#define SURVIVE(number, deed)                                                                                          \
  sigaction(number, &(struct sigaction){.sa_handler = escape, .sa_flags = SA_ONSTACK}, NULL);                          \
  if (sigsetjmp(safety, 1) == number)                                                                                  \
    puts("survived " #number);                                                                                         \
  else                                                                                                                 \
    deed

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, unlock);
  *(volatile char *)page = 1;
  sigaltstack(&(stack_t){spare_stack, 0, sizeof spare_stack}, NULL);
  SURVIVE(SIGSEGV, descend(page));
  SURVIVE(SIGFPE, zero = argc / zero);
  SURVIVE(SIGILL, __builtin_trap());
  SURVIVE(SIGABRT, __builtin_abort());
  SURVIVE(SIGTRAP, raise(SIGTRAP));
  for (int *number = (int[]){SIGABRT, SIGBUS, SIGSYS, SIGTRAP, 0}; *number; number++)
    signal(*number, SIG_IGN), raise(*number);
  puts("ignored four");
  return MPI_Finalize();
}
