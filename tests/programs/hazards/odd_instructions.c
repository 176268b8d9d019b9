/* Instructions that a careless single step or copy would break. */
#include <stdio.h>
#include <time.h>

#include "forbid_mmap.h"

int main(int argc, char **argv) {
  long flags, result, loops;
  struct timespec moment = {0, 1000000};
  if (argc > 1)
    forbid_mmap();
  __asm__ volatile("pushfq"); /* @pushf */
  __asm__ volatile("pop %0" : "=r"(flags));
  __asm__ volatile("" : : "a"(SYS_nanosleep), "D"(&moment), "S"(0));
  __asm__ volatile("syscall" : "=a"(result) : : "rcx", "r11", "memory"); /* @syscall */
  __asm__ volatile("mov $3, %%ecx; xor %%eax, %%eax; 1: inc %%rax" : : : "rax", "rcx");
  __asm__ volatile("loop 1b" : "=a"(loops)); /* @loop */
  printf("flag=%ld slept=%d loops=%ld\n", flags >> 8 & 1, result == 0, loops);
}
