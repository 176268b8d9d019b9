/* Instructions that a careless single step or copy would break. */
#include <stdio.h>
#include <time.h>

#include "forbid_mmap.h"

int main(int argc, char **argv) {
  long flags, result, loops;
  struct timespec moment = {0, 1000000};
  if (argc > 1)
    forbid_mmap();
#ifdef __aarch64__
  __asm__ volatile("mrs x9, nzcv" : : : "x9"); /* @flags */
  __asm__ volatile("and %0, x9, #0x100" : "=r"(flags));
  __asm__ volatile("mov x0, %0; mov x1, #0; mov x8, %1" : : "r"(&moment), "i"(SYS_nanosleep) : "x0", "x1", "x8");
  __asm__ volatile("svc #0; mov %0, x0" : "=r"(result) : : "x0", "memory"); /* @svc */
  __asm__ volatile("mov x9, #3; mov x10, #0; 1: add x10, x10, #1; sub x9, x9, #1" : : : "x9", "x10");
  __asm__ volatile("cbnz x9, 1b; mov %0, x10" : "=r"(loops)); /* @cbnz */
#else
  __asm__ volatile("pushfq"); /* @pushf */
  __asm__ volatile("pop %0" : "=r"(flags));
  __asm__ volatile("" : : "a"(SYS_nanosleep), "D"(&moment), "S"(0));
  __asm__ volatile("syscall" : "=a"(result) : : "rcx", "r11", "memory"); /* @syscall */
  __asm__ volatile("mov $3, %%ecx; xor %%eax, %%eax; 1: inc %%rax" : : : "rax", "rcx");
  __asm__ volatile("loop 1b" : "=a"(loops)); /* @loop */
#endif
  printf("flag=%ld slept=%d loops=%ld\n", flags >> 8 & 1, result == 0, loops);
}
