// Preloaded into hpd, it acts as a kernel with no lists of children, and whose /proc/PID/mem takes no writes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static int refuse(const char *what, int error) {
  FILE *log = fopen(getenv("REFUSALS"), "a");
  fprintf(log, "%s\n", what);
  fclose(log);
  errno = error;
  return -1;
}

int open64(const char *path, int flags, ...) {
  __builtin_va_list rest;
  __builtin_va_start(rest, flags);
  if (fnmatch("/proc/*/children", path, 0) == 0)
    return refuse("children", ENOENT);
  if (fnmatch("/proc/*/mem", path, 0) == 0 && (flags & O_ACCMODE) != O_RDONLY)
    return refuse("mem", EACCES);
  return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open64"))(path, flags, __builtin_va_arg(rest, int));
}
