/* Replaces the code of a function, so that the file no longer has the bytes that run. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int answer(void) { return rand() + rand(); }

int main(void) {
  mprotect((void *)((long)answer & ~4095L), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
  memset(answer, 0x90, 12);
  memcpy((char *)answer + 12, "\x6a\x2a\x58\xc3", 4); /* push $42; pop %rax; ret */
  __asm__ volatile("" : : : "memory");
  return answer(); /* @rewritten */
}
