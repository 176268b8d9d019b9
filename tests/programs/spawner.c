// Two parents spawn two children of this program. The argument is fine, multiple, crash, hang or merged; or wdir or
// path, which is a hint that finds the program, and makes the children slow.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *how;

static int is(const char *name) { return strcmp(how, name) == 0; }

static int spawn(char *program, MPI_Comm *children) {
  if (is("multiple")) {
    char *programs[] = {program, program}, *first[] = {how, "first", NULL}, *second[] = {how, "second", "one", NULL};
    return MPI_Comm_spawn_multiple(2, programs, (char **[]){first, second}, (int[]){1, 1}, /* @spawns_multiple */
                                   (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD, children,
                                   MPI_ERRCODES_IGNORE);
  }
  MPI_Info hints = MPI_INFO_NULL;
  if (is("wdir") || is("path")) {
    char *name = strrchr(program, '/');
    *name = 0;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, how, program);
    MPI_Info_set(hints, "wdir", program);
    program = is("path") ? name + 1 : "./spawner";
  }
  char *arguments[] = {how, NULL};
  return MPI_Comm_spawn(program, arguments, 2, hints, 0, MPI_COMM_WORLD, children, /* @spawns */
                        MPI_ERRCODES_IGNORE);
}

int main(int argc, char **argv) {
  int rank, word, sum;
  MPI_Comm other, merged;
  MPI_Init(&argc, &argv);
  how = argc > 1 ? argv[1] : "fine";
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_parent(&other);
  const int is_child = other != MPI_COMM_NULL;
  if (!is_child)
    spawn(argv[0], &other);
  if (is_child) {
    if (is("path"))
      sleep(2);
    if (is("multiple")) {
      char line[256];
      int length = snprintf(line, sizeof line, "child %d:", rank);
      for (int i = 1; i < argc; i++)
        length += snprintf(line + length, sizeof line - 1 - length, " %s", argv[i]);
      // In one write, so that the children's lines do not mix.
      fputs(strcat(line, "\n"), stdout);
      fflush(stdout);
    }
    if (is("crash") && rank == 1)
      *(volatile int *)NULL = 1; /* @crashes */
    MPI_Recv(&word, 1, MPI_INT, rank, 7, other, MPI_STATUS_IGNORE); /* @child_waits */
    word *= 10;
    MPI_Send(&word, 1, MPI_INT, rank, 8, other);
  } else {
    word = rank + 1;
    if (!is("hang") || rank != 0)
      MPI_Send(&word, 1, MPI_INT, rank, 7, other);
    MPI_Recv(&word, 1, MPI_INT, rank, 8, other, MPI_STATUS_IGNORE); /* @parent_waits */
  }
  MPI_Intercomm_merge(other, is_child, &merged); /* @merges */
  if (is("merged") && is_child && rank == 1)
    MPI_Recv(&sum, 1, MPI_INT, 0, 9, merged, MPI_STATUS_IGNORE); /* @stray */
  else
    MPI_Allreduce(&word, &sum, 1, MPI_INT, MPI_SUM, merged); /* @reduces */
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&other);
  if (!is_child && rank == 0)
    printf("sum %d\n", sum);
  return MPI_Finalize();
}
