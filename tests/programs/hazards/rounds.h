/* Four threads each call `round_of_work` argv[1] times. With -1 they go on until `rounds` is set to 0,
   and with -2 until a line is read. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

volatile long rounds = -1;
static void round_of_work(void);

static void *repeat(void *unused) {
  long done = 0;
  for (; rounds < 0 || done < rounds; done++)
    round_of_work();
  return (void *)done;
}

/* Returns the rounds done by all. */
static long run_rounds(const char *given) {
  pthread_t pool[4];
  long total = 0, wanted = atol(given);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama */
  if (wanted >= 0)
    rounds = wanted;
  for (int i = 0; i < 4; i++)
    pthread_create(&pool[i], NULL, repeat, NULL);
  if (wanted == -2) {
    puts("up");
    fflush(stdout);
    getchar();
    rounds = 0;
  }
  for (int i = 0; i < 4; i++) {
    void *done;
    pthread_join(pool[i], &done);
    total += (long)done;
  }
  return total;
}
