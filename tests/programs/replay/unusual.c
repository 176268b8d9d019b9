/* Less usual ways to pass things to MPI, one for each first argument. A second argument changes what is passed. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(argv[1], name) == 0)

static int rank, words[4], result;

static void from_bottom(int changed) {
  int length = 4;
  MPI_Aint address;
  MPI_Datatype absolute;
  MPI_Get_address(words, &address);
  MPI_Type_create_hindexed(1, &length, &address, MPI_INT, &absolute);
  MPI_Type_commit(&absolute);
  words[3] = rank == 0 ? 7 + changed : 0;
  MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, WORLD);
  MPI_Type_free(&absolute);
  result = words[3];
}

static void at_offset(int changed) {
  MPI_File file;
  MPI_File_open(WORLD, "shared", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_write_at(file, 8 * rank + 4 * changed, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void in_window(int is_shared) {
  int *own, word = 7;
  MPI_Win window;
  if (is_shared) MPI_Win_allocate_shared(sizeof result, 1, MPI_INFO_NULL, WORLD, &own, &window);
  else MPI_Win_create(&result, sizeof result, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(&word, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

#if MPI_VERSION >= 4
static void in_partitions(int changed) {
  MPI_Request request;
  if (rank == 0) MPI_Psend_init(words, 2, 2, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
  else MPI_Precv_init(words, 2, 2, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  if (rank == 0) MPI_Pready(0, request), words[3] = 7 + changed, MPI_Pready(1, request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
}

static int in_session(int changed) {
  MPI_Session session;
  MPI_Group group;
  MPI_Comm all;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
  result = 7 + changed;
  MPI_Bcast(&result, 1, MPI_INT, 0, all);
  MPI_Comm_free(&all), MPI_Group_free(&group);
  return MPI_Session_finalize(&session);
}
#endif

__attribute__((noinline)) static void forget(void) {
  int forgotten = getchar();
  if (forgotten == 'x') puts("x");
  puts("done"); /* @forgotten */
}

int main(int argc, char **argv) {
  int changed = argc > 2;
  MPI_Comm part;
#if MPI_VERSION >= 4
  if (IS("session")) return in_session(changed);
#endif
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  if (IS("operation")) MPI_Allreduce(&rank, &result, 1, MPI_INT, changed ? MPI_MAX : MPI_SUM, WORLD);
  if (IS("communicator")) MPI_Barrier(changed ? MPI_COMM_SELF : WORLD);
  if (IS("color")) MPI_Comm_split(WORLD, changed, 0, &part), MPI_Comm_free(&part);
  if (IS("forget")) forget();
  if (IS("offset")) at_offset(changed);
  if (IS("bottom")) from_bottom(changed);
  if (IS("window") || IS("shared")) in_window(IS("shared"));
#if MPI_VERSION >= 4
  if (IS("partitions")) in_partitions(changed);
#endif
#ifdef LONGER
  if (IS("count")) MPI_Bcast(words, 2, MPI_INT, 0, WORLD);
#else
  if (IS("count")) MPI_Bcast(words, 1, MPI_INT, 0, WORLD);
#endif
  for (int turn = 0; IS("sometimes") && turn < 20; turn++) {
    result = turn + (changed && turn == 15);
    if (turn % 5 == 0) MPI_Bcast(&result, 1, MPI_INT, 0, WORLD);
  }
  if (rank == 1) printf("result %d\n", result);
  MPI_Finalize();
  return 0;
}
