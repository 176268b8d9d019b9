#include <pthread.h>
#include <unistd.h>

static void *replace(void *path) { return (void *)(long)execl(path, path, "again", NULL); }

int main(int argc, char **argv) {
  pthread_t thread;
  if (argc > 1) /* @entered */
    return 5;
  pthread_create(&thread, NULL, replace, argv[0]);
  pause();
}
