/* epoll_wait fails with EINTR after any ptrace stop, though no signal came. */
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

int main(void) {
  sigset_t wanted;
  struct epoll_event event = {EPOLLIN};
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  int epoll = epoll_create1(0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, signalfd(-1, &wanted, 0), &event);
  puts("waiting");
  printf("woken %d\n", epoll_wait(epoll, &event, 1, -1));
}
