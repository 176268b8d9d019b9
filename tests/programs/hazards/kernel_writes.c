/* An unaligned variable, and system calls that write to watched memory. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct __attribute__((packed, aligned(8))) { char before[5]; long across; } packed;
int small, large[4000], seven = 7;

int main(void) {
  int ends[2];
  pipe(ends);
  write(ends[1], (int[]){7, 7}, 8);
  ((char *)&packed)[12] = 1;
  int count = read(ends[0], &small, 4);    /* @small */
  count += read(ends[0], &large[2000], 4); /* @large */
  if (fork() == 0)
    _exit(3);
  if (wait(&large[5]) > 0 && count == 8)
    puts("all read");
}
