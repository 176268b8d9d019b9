/* Uses plugin.c: linked with it, or else loading and unloading it twice. */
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
    void *library = dlopen(argv[1], RTLD_NOW);
    total += ((int (*)(int))dlsym(library, "plugged"))(round);
    dlclose(library);
  }
  printf("%d\n", total);
#endif
}
