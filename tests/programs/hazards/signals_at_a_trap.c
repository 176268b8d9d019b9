/* `visit` is called once for each k, while signals come and a library comes and goes. `touch` faults once a call. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int is_done;
static char *page;
long visits;

void visit(long k) {
  visits += k >= 0; /* @visit */
}

void touch(char *where);
#ifdef __aarch64__
#define STORE "strb wzr, [x0]"
#else
#define STORE "movb $1, (%rdi)"
#endif
__asm__(".globl touch; .type touch, @function; touch: " STORE "; ret; .size touch, . - touch");

static void tick(int number) {}
static void unlock(int number) { mprotect(page, 4096, PROT_WRITE); }

static void *work(void *unused) {
  for (long k = 0; k < 5000; k++)
    visit(k);
  is_done = 1;
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t worker;
  sigset_t alarm;
  signal(SIGALRM, argc > 1 ? SIG_IGN : tick);
  pthread_create(&worker, NULL, work, NULL);
  sigemptyset(&alarm), sigaddset(&alarm, SIGALRM), pthread_sigmask(SIG_BLOCK, &alarm, NULL);
  ualarm(1000, 1000);
  while (!is_done)
    dlclose(dlopen("libanl.so.1", RTLD_NOW));
  pthread_join(worker, NULL);
  signal(SIGSEGV, unlock);
  for (int i = 0; i < 7; i++)
    touch(page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  printf("visits=%ld\n", visits);
}
