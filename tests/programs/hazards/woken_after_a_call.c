/* Each wait is ended by SIGUSR1 only, apart from the one under SA_RESTART, which its handler's byte ends. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static int ends[2];

int twice(int x) { return 2 * x; }
static void wake(int signal) {}
static void feed(int signal) { write(ends[1], "", 1); }

static void tell(const char *wait, int result) {
  printf("%s: %s\n", wait, result >= 0 ? "done" : errno == EINTR ? "interrupted" : "failed");
  fflush(stdout);
}

int main(void) {
  char byte;
  struct epoll_event event;
  pipe(ends);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wake}, NULL);
  tell("pause", pause());
  tell("sleep", usleep(999000000));
  tell("read", read(ends[0], &byte, 1));
  tell("epoll", epoll_wait(epoll_create1(0), &event, 1, -1));
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = feed, .sa_flags = SA_RESTART}, NULL);
  tell("restarted", read(ends[0], &byte, 1));
}
