/* Storage that is each thread's own, and storage that goes before its function does. */
#include <pthread.h>
#include <stdio.h>

__thread int own;

static void *change(void *value) {
  own = (long)value;
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t pool[6];
  change((void *)7);
  for (long i = 0; i < 6; i++)
    pthread_create(&pool[i], NULL, change, (void *)(i == 5 ? 9L : 0L));
  for (int i = 0; i < 6; i++)
    pthread_join(pool[i], NULL);
  {
    long cells[argc + 1];
    cells[0] = cells[1] = 0;
    cells[1] = 3; /* @sized */
  }
  puts("done");
}
