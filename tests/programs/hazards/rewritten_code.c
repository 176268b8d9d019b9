/* Replaces the code of a function, so that the file no longer has the bytes that run. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int answer(void) { return rand() + rand(); }

int main(void) {
  mprotect((void *)((long)answer & -getpagesize()), 4096 + getpagesize(), PROT_READ | PROT_WRITE | PROT_EXEC);
#ifdef __aarch64__
  memcpy(answer, (unsigned[]){0xd503201f, 0xd503201f, 0xd503201f, 0xd503201f, 0x52800540, 0xd65f03c0}, 24); /* mov w0, #42; ret */
#else
  memset(answer, 0x90, 12);
  memcpy((char *)answer + 12, "\x6a\x2a\x58\xc3", 4); /* push $42; pop %rax; ret */
#endif
  __builtin___clear_cache(answer, (char *)answer + 24);
  return answer(); /* @rewritten */
}
