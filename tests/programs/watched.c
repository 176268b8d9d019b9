/* Changes every kind of thing that can be watched. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int scalar = 1, signals;
struct { int x; float y; } point;
struct { unsigned low : 3, high : 4; } flags;
long big[1000];

static void on_signal(int signal) { signals++; }

int count(int start) {
  int local = start;
  local++; /* @local_set */
  return local;
}

int on_stack(void) {
  long cells[16] = {0};
  raise(SIGUSR1); /* @frame_set */
  cells[9] = 1;
  return cells[9];
}

int main(void) {
  int *heap = calloc(1, sizeof *heap);
  signal(SIGUSR1, on_signal); /* @begin */
  scalar = 1;
  scalar = 2;    /* @scalar */
  point.y = 2.5; /* @member */
  flags.low = 1;
  flags.high = 5;
  *heap = 4;
  big[700] = 1; /* @element */
  memset(big, 1, sizeof big);
  if (count(10) + count(20) + on_stack() + signals == 34)
    puts("intact");
}
