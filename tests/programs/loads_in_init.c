/* Loads plugin.c inside MPICH's MPI_Init, which calls setbuf. There it crashes in it, or waits for a file. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char **words;

void setbuf(FILE *stream, char *buffer) {
  if (words) {
    void *library = dlopen(words[1], RTLD_NOW);
    if (strcmp(words[2], "crash") == 0) ((int (*)(int *))dlsym(library, "peek"))(NULL);
    words = NULL;
    puts("loaded");
    fflush(stdout);
    while (access("go", F_OK) != 0) usleep(1000);
    ((int (*)(int))dlsym(library, "plugged"))(0);
  }
  setvbuf(stream, buffer, buffer ? _IOFBF : _IONBF, BUFSIZ);
}

int main(int argc, char **argv) {
  words = argv;
  MPI_Init(&argc, &argv);
  return MPI_Finalize();
}
