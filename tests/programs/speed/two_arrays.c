/* No MPI. Holds two arrays of 50 million doubles. It prints the floors for a debugger: how long the kernel takes to
   copy both out in 1 MiB pieces, and how long it takes to write one to a new file. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define COUNT 50000000
double a[COUNT], b[COUNT];
static char piece[1 << 20];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static void copy(double *array) {
  for (size_t at = 0; at + sizeof piece <= sizeof a; at += sizeof piece)
    process_vm_readv(getpid(), &(struct iovec){piece, sizeof piece}, 1,
                     &(struct iovec){(char *)array + at, sizeof piece}, 1, 0);
}

int main(void) {
  for (long i = 0; i < COUNT; i++)
    a[i] = b[i] = i % 1000;
  b[43210987] += 0.25;
  double start = now(); /* @look */
  copy(a);
  copy(b);
  double copied = now();
  int file = open("bare", O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (write(file, a, sizeof a) != sizeof a || close(file) != 0)
    return 1;
  printf("copy=%f write=%f\n", copied - start, now() - copied);
  return unlink("bare");
}
