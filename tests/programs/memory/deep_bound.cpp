// With -DPLUGIN, a library that frees what others allocate. Without, a correct program that loads it with RTLD_DEEPBIND.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifdef PLUGIN
extern "C" int *swap(int *old) {
  delete old;
  std::free(strdup("text"));
  return new int(7);
}
#else
int main(int, char **argv) {
  auto swap = reinterpret_cast<int *(*)(int *)>(dlsym(dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND), "swap"));
  int *number = swap(new int(1));
  std::printf("got %d\n", *number);
  delete number;
}
#endif
