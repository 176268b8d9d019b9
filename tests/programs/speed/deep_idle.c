/* Waits under 16 frames, as many as CPython 3.11 has on its stack while loops.py sleeps. */
#include <unistd.h>

void descend(int levels) {
  if (levels > 1)
    descend(levels - 1);
  else
    pause(); /* @ready */
}

int main(void) {
  descend(11);
  return 0;
}
