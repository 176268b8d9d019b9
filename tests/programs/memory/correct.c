/* Uses the heap hard and correctly, and prints what any allocator must give. Usage: correct CASE. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? (void)0 : (printf("wrong at line %d\n", __LINE__), exit(3)))
#define SLOTS 4096

static unsigned char *_Atomic shared[SLOTS];
static void *kept[200000];
static volatile double zero;

static size_t any_size(unsigned *seed) {
  int bits = rand_r(seed) % 1000 ? rand_r(seed) % 50 ? 8 : 16 : 21;
  return sizeof(size_t) + rand_r(seed) % (1 << bits);
}

/* A block starts with its size, and the rest is that size's low byte. */
static unsigned char *stamp(unsigned char *block, size_t size) {
  memset(block, size, size);
  return memcpy(block, &size, sizeof size);
}

static size_t verify(unsigned char *block, size_t most) {
  size_t size = *(size_t *)block;
  for (size_t at = sizeof size; at < size && at < most; at += 7) CHECK(block[at] == (unsigned char)size);
  return size;
}

/* Blocks pass between threads through the slots. */
static void *shuffle(void *number) {
  unsigned seed = (size_t)number;
  for (int round = 0; round < 20000; round++) {
    size_t size = any_size(&seed), alignment = 16 << rand_r(&seed) % 10;
    unsigned char *block = NULL;
    switch (rand_r(&seed) % 4) {
    case 0: block = malloc(size), alignment = 16; break;
    case 1: CHECK(!posix_memalign((void **)&block, alignment, size)); break;
    case 2:
      block = calloc(size, 1), alignment = 16;
      for (size_t at = 0; at < size; at++) CHECK(!block[at]);
      break;
    default:
      block = stamp(malloc(size), size), alignment = 16;
      size = rand_r(&seed) % 2 ? any_size(&seed) : size + rand_r(&seed) % 16;
      verify(block = realloc(block, size), size);
    }
    CHECK((uintptr_t)block % alignment == 0 && malloc_usable_size(block) >= size);
    block = __atomic_exchange_n(&shared[rand_r(&seed) % SLOTS], stamp(block, size), __ATOMIC_SEQ_CST);
    if (block) verify(block, -1), free(block);
  }
  return NULL;
}

static void threads(int forks) {
  pthread_t team[4];
  for (size_t i = 0; i < 4; i++) pthread_create(&team[i], NULL, shuffle, (void *)i);
  for (int i = 0; i < forks; i++) {
    int status;
    pid_t child = fork();
    if (child == 0) free(strdup("child")), free(calloc(1, 1 << 20)), _exit(isnan(zero / zero) ? 7 : 0);
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
  }
  for (int i = 0; i < 4; i++) pthread_join(team[i], NULL);
  CHECK(!forks || system("exit 0") == 0);
}

static void edges(void) {
  void *block;
  CHECK((block = malloc(0)) && !realloc(block, 0));
  CHECK(!malloc(SIZE_MAX / 2) && errno == ENOMEM && !calloc(SIZE_MAX / 4, 8) && !malloc(1UL << 46));
  CHECK(posix_memalign(&block, 24, 8) == EINVAL);
  CHECK((block = malloc(8)) && !realloc(block, 1UL << 46));
  errno = EDOM, free(block), free(NULL), CHECK(errno == EDOM);
  CHECK((block = valloc(10)) && (uintptr_t)block % getpagesize() == 0), free(block);
  CHECK((block = pvalloc(10)) && memset(block, 1, 4096)), free(block);
  CHECK((block = aligned_alloc(2 << 20, 2 << 20)) && (uintptr_t)block % (2 << 20) == 0), free(block);
  char *huge = malloc(400 << 20), *grown = NULL;
  huge[0] = 1, huge[(400 << 20) - 1] = 2;
  CHECK((huge = realloc(huge, 5L << 30)) && huge[0] == 1 && huge[(400 << 20) - 1] == 2);
  struct rusage usage;
  CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 200 << 10);
  free(huge);
  for (int size = 1; size <= 2000000; size++) (grown = realloc(grown, size))[size - 1] = size;
  for (int size = 1; size <= 2000000; size++) CHECK(grown[size - 1] == (char)size);
  for (int size = 2; size <= 64; size++) memset((grown = realloc(grown, size << 20)) + (size - 1 << 20), size, 1 << 20);
  for (int size = 64 << 20; size > 2 << 20; size -= 40000) CHECK((grown = realloc(grown, size))[size - 1] == (size - 1 >> 20) + 1);
  free(grown);
}

/* More large blocks than there are mappings for guards, and then mappings of the program's own. */
static void many(void) {
  for (int i = 0; i < 70000; i++) CHECK(kept[i] = malloc(20000));
  for (int i = 0; i < 20000; i++) CHECK(mmap(NULL, 4096, i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  for (int i = 0; i < 70000; i++) free(kept[i]);
}

static void limited(void) {
  long pages;
  CHECK(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1);
  setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + (300 << 20), RLIM_INFINITY});
  for (int i = 0; i < 40; i++) CHECK(kept[0] = malloc((200 - i) << 20)), free(kept[0]);
}

/* Each of these is a way in which a block is reachable. */
static void reachable(void) {
  static __thread void *own;
  void **pool = mmap(NULL, 1L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void **table = calloc(1 << 22, sizeof *table);
  int key;
  own = malloc(10), pool[123456] = malloc(20), table[3000000] = malloc(30), kept[0] = table;
  kept[1] = (char *)malloc(40) + 40, kept[2] = (double *)malloc(48) - 1;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, malloc(50));
}

static void messages(void) {
  int size;
  double *window_memory;
  MPI_Win window;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int count = 1; count < 1 << 21; count = 3 * count + 1) {
    double *out = malloc(count * sizeof *out), *in;
    MPI_Alloc_mem(count * sizeof *in, MPI_INFO_NULL, &in);
    for (int i = 0; i < count; i++) out[i] = count;
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    CHECK(in[0] == 1.0 * count * size && in[count - 1] == in[0]);
    free(out), MPI_Free_mem(in);
  }
  MPI_Win_allocate(800, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window_memory, &window);
  MPI_Win_free(&window);
}

static void on_signal(int signal) {
  if (signal == SIGFPE) fflush(stdout), write(1, "trapped\n", 8), _exit(0);
  mprotect(kept[0], 4096, PROT_READ | PROT_WRITE);
}

/* NaNs and protected pages of the program's own. */
static void own_traps(void) {
  for (int i = 0; i < 3000; i++) CHECK(isnan(zero / zero) && isnan(sqrt(zero - 1)));
  CHECK(fetestexcept(FE_INVALID) && fegetexcept() == 0);
  signal(SIGSEGV, on_signal);
  mprotect(kept[0] = valloc(4096), 4096, PROT_NONE);
  *(volatile char *)kept[0] = 1;
}

static void in_coroutine(void) { kept[0] = strdup("coroutine"), free(malloc(10)); }

static void stacks(void) {
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, there.uc_link = &here;
  makecontext(&there, in_coroutine, 0);
  swapcontext(&here, &there);
  free(there.uc_stack.ss_sp);
  for (int i = 0; i < 20; i++) dlclose(dlopen(i % 2 ? "libz.so.1" : "libresolv.so.2", RTLD_NOW));
}

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  if (!strcmp(argv[1], "threads")) threads(0);
  if (!strcmp(argv[1], "fork")) threads(20);
  if (!strcmp(argv[1], "edges")) edges();
  if (!strcmp(argv[1], "many")) many();
  if (!strcmp(argv[1], "limited")) limited();
  if (!strcmp(argv[1], "reachable")) reachable();
  if (!strcmp(argv[1], "messages")) messages();
  if (!strcmp(argv[1], "own_traps")) own_traps();
  if (!strcmp(argv[1], "stacks")) stacks();
  MPI_Finalize();
  if (!strcmp(argv[1], "wants_sigfpe")) signal(SIGFPE, on_signal), feenableexcept(FE_INVALID), zero = zero / zero;
  puts("done");
  return 0;
}
