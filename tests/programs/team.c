/* Four threads that wait for ever. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *rest(void *unused) {
  for (;;)
    pause();
}

int main(void) {
  pthread_t thread;
  for (int i = 0; i < 3; i++)
    pthread_create(&thread, NULL, rest, NULL);
  puts("resting"); /* @all_waiting */
  rest(NULL);
}
