/* Linked with pages of 2 MiB, as older systems' loaders are, it has a hole after its code. A file is mapped there. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

extern char etext;

int after(void) { return 7; /* @after */ }

int main(void) {
  char *hole = (char *)(((uintptr_t)&etext + 0x80000) & ~0xfffUL);
  if (mmap(hole, 4096, PROT_READ, MAP_PRIVATE | MAP_FIXED_NOREPLACE, open("/bin/sh", O_RDONLY), 0) != hole)
    return 1;
  return dlopen("libresolv.so.2", RTLD_NOW) ? after() : 2;
}
