// Goes past a few places many times with awkward values of many types, and prints a digest of what it computed.
// With arguments: that many rounds, in three threads, under a storm of signals and an odd rounding mode.
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

struct cell {
  short low : 5;
  unsigned high : 20;
  float weight;
  struct cell *next;
};
enum colour { RED, GREEN = -3 };

static const long integers[] = {0, 1, -1, 2, 7, -128, 255, 65536, INT_MIN, INT_MAX, LONG_MIN, LONG_MAX, 1L << 53 | 1};
static const double reals[] = {0, -0.0, 1, -2.5, 0.1, 1e-310, 3e9, -1e19, 1e300, INFINITY, NAN};
signed char tiny;
unsigned short half;
unsigned word;
unsigned long wide;
_Bool flag;
enum colour hue;
_Thread_local int own;
int table[3][4];
struct cell cells[2] = {{.next = &cells[1]}}, *chosen;
long rounds = 40;

__attribute__((noinline)) double mix(int n, long big, double x, float y, const int *p, int count, int row[count]) {
  double sum = x * y + n; // @mix
  switch (count + (n & 3)) {
  case 4: sum += 1; // @fall
  case 5: sum *= 3; break;
  case 6: sum -= big; break;
  case 7: sum /= 7; break;
  case 8: sum += *p; break;
  }
  return isfinite(sum) ? sum + row[1] : 0; // @leave
}

static void *spin(void *total) {
  double sum = 0;
  fesetround(FE_UPWARD);
  for (long i = 0; i < rounds; i++) {
    own = i;
    sum += mix(i, i, i / 3.0, 0.7f, &own, 4, table[0]); // @spin
  }
  *(double *)total = sum + fetestexcept(FE_ALL_EXCEPT);
  return NULL;
}

static void tick(int number) {}

static void storm(void) {
  pthread_t threads[3];
  double sums[3];
  struct rusage usage;
  signal(SIGALRM, tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
  for (int i = 0; i < 3; i++)
    pthread_create(&threads[i], NULL, spin, &sums[i]);
  for (int i = 0; i < 3; i++)
    pthread_join(threads[i], NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  getrusage(RUSAGE_SELF, &usage);
  int status = -1;
  if (fork() == 0)
    _exit(mix(0, 0, 0, 0, &own, 4, table[0]));
  wait(&status);
  printf("sums %a %a %a, child %d\nswitches %ld\n", sums[0], sums[1], sums[2], status, usage.ru_nvcsw);
}

int main(int argc, char **argv) {
  if (argc > 1)
    return rounds = atol(argv[1]), storm(), 0;
  double total = 0;
  for (own = 0; own < rounds; own++) {
    long a = integers[own % 13], b = integers[own * 5 % 13 / 2];
    double x = reals[own % 11], y = reals[own / 2 % 11];
    tiny = a, half = b, word = a, wide = b, flag = own & 1, hue = own % 3 ? RED : GREEN;
    table[own % 3][own % 4] = b;
    cells[own % 2].low = a, cells[own % 2].high = b, cells[own % 2].weight = y;
    chosen = own == 37 ? NULL : &cells[own / 3 % 2];
    total += mix(b, a, x, y, table[1], 4, table[own % 3]);
  }
  printf("total %a, flags %d\n", total, fetestexcept(FE_ALL_EXCEPT));
  return 0;
}
