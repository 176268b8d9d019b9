// Has 32 MB on the heap.
#include <stdlib.h>

int main(void) {
  long *cells = malloc(4000000 * sizeof *cells);
  for (int i = 0; i < 4000000; i++)
    cells[i] = 7;
  return cells[1]; // @ready
}
