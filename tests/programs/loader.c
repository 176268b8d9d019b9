/* Uses plugin.c: linked with it, or else loading and unloading it twice. A second argument asks for a namespace. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
#ifdef LINKED
  extern int shared_count, plugged(int);
  shared_count++;
  return plugged(0); /* @linked_call */
#else
  int total = 0;
  for (int round = 0; round < 2; round++) {
    void *library = argc > 2 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : dlopen(argv[1], RTLD_NOW);
    total += ((int (*)(int))dlsym(library, "plugged"))(round);
    dlclose(library);
  }
  printf("%d\n", total);
#endif
}
