/* Prints the pid of a child to attach to, and ends once that is ready. The child ends by itself if it is forgotten. */
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

int answer = 42;

int main(void) {
  if (fork())
    return 0;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama */
  alarm(300);
  dprintf(1, "%d\n", getpid());
  for (close(2), close(1);;) pause();
}
