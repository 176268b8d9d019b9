// Waits in each call whose time limit the kernel starts again after a ptrace stop, and says how it ended.
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECONDS = 300 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

// A socket's limit is counted in ticks of the clock, so it may end one early.
#define WAIT_OUT(name, call)                                                                                           \
  start = now(), errno = 0, result = call;                                                                             \
  printf("%s=%ld,%d%s\n", name, result, errno, now() - start < MILLISECONDS - 10 ? " early" : ""), fflush(stdout)

static void wait_out_each_limit(void) {
  const struct timespec limit = {0, MILLISECONDS * 1000000};
  const struct timeval socket_limit = {0, MILLISECONDS * 1000};
  struct epoll_event event;
  sigset_t none;
  double start;
  long result;
  int ends[2], semaphore = semget(IPC_PRIVATE, 1, 0600);
  sigemptyset(&none);
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &socket_limit, sizeof socket_limit);
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &socket_limit, sizeof socket_limit);
  WAIT_OUT("semtimedop", semtimedop(semaphore, &(struct sembuf){0, -1}, 1, &limit));
  semctl(semaphore, 0, IPC_RMID);
  WAIT_OUT("epoll_wait", epoll_wait(epoll_create1(0), &event, 1, MILLISECONDS));
  WAIT_OUT("sigtimedwait", sigtimedwait(&none, NULL, &limit));
  WAIT_OUT("recv", recv(ends[0], &event, 1, 0));
  while (send(ends[0], &event, 1, MSG_DONTWAIT) > 0)
    continue;
  WAIT_OUT("write", write(ends[0], &event, 1));
}
