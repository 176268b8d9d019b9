#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

volatile int done;

void beat(void) { usleep(1000); }

void *survive(void *main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  puts("alone");
  while (!done)
    beat();
  exit(4);
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, survive, (void *)pthread_self());
  pthread_exit(NULL);
}
