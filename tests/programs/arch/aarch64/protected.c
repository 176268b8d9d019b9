/* For a build with signed return addresses. Its pointer has a tag in its top byte. */
#include <stdlib.h>

long cells[8] = {5}, *volatile tagged;

__attribute__((noinline)) void inner(void) {
  *tagged += 1; /* @store */
  rand();
  asm volatile("");
}

__attribute__((noinline)) void outer(int leaks) {
  inner();
  if (leaks)
    tagged = malloc(24); /* @leak */
  tagged = NULL;
}

int main(int argc, char **argv) {
  if (argc > 2)
    __builtin_trap(); /* @trap */
  tagged = (long *)((unsigned long)cells | 0x5aul << 56);
  outer(argc > 1);
  return cells[0] != 6;
}
