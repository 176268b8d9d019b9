/* One case for each argument. Rank 0 takes what the others send, unless a case says otherwise. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IS(name) (strcmp(argv[1], name) == 0)

struct node {
  long pad[3];
  int *target;
};

static int rank, size, cell, *pointer = &cell;
static unsigned long fold;

/* The process id is not recorded, so no two runs are timed alike. */
static void dawdle(int most) {
  static unsigned state;
  state = state ? state : getpid();
  usleep(rand_r(&state) % most);
}

static int take(void) {
  int from;
  MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE); /* @take */
  fold = fold * 31 + from; /* @fold */
  return from; /* @taken */
}

static void give(int times) {
  for (int i = 0; i < times; i++) dawdle(500), MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD); /* @give */
}

static void gather(int times) {
  if (rank > 0) give(times);
  for (int n = 0; rank == 0 && n < times * (size - 1); n++) {
    int from = take(); /* @call */
    printf("%d from %d: %lu\n", n, from, fold); /* @print */
  }
}

/* Only the message of rank 3 is too long, and it comes first only by chance. */
static void too_long(const char *way) {
  int words[2] = {rank, rank}, index, flag = 0;
  MPI_Request request;
  if (rank > 0) usleep(rank == 3 ? 200000 : 0), MPI_Send(words, rank == 3 ? 2 : 1, MPI_INT, 0, 0, WORLD);
  if (rank > 0) return;
  if (!strcmp(way, "recv")) MPI_Recv(words, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
  else MPI_Irecv(words, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
  if (!strcmp(way, "wait")) MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (!strcmp(way, "waitall")) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
  if (!strcmp(way, "waitany")) MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
  while (!strcmp(way, "test") && !flag) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  for (int i = 2; i < size; i++) MPI_Recv(words, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

static void crash(void) {
  struct node *node = calloc(1, sizeof *node);
  if (rank > 0) give(10);
  for (int n = 0; rank == 0 && n < 10 * (size - 1); n++) {
    take();
    if (n == 3) node->target = &cell;
    if (n == 12) pointer = NULL; /* @clear */
    if (n == 15) node->target = NULL; /* @unlink */
    if (n == 20) *pointer = n; /* @crash */
  }
}

static void *in_thread(void *tag) {
  int from;
  unsigned long own = 0;
  for (int n = 0; n < 20 * (size - 1); n++) {
    MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, (long)tag, WORLD, MPI_STATUS_IGNORE);
    own = own * 31 + from + (unsigned long)(MPI_Wtime() * 1e9);
  }
  return (void *)own;
}

static void threads(void) {
  pthread_t both[2];
  void *own;
  for (int i = 0; rank > 0 && i < 40; i++) dawdle(500), MPI_Send(&rank, 1, MPI_INT, 0, i % 2, WORLD);
  for (long i = 0; rank == 0 && i < 2; i++) pthread_create(&both[i], NULL, in_thread, (void *)i);
  for (int i = 0; rank == 0 && i < 2; i++) pthread_join(both[i], &own), printf("thread %d: %p\n", i, own);
}

/* The ranks draw tickets from rank 0, in the order that FIRST gives. */
static void tickets(void) {
  int *counter, one = 1, ticket, seen;
  MPI_Win window;
  MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, WORLD, &counter, &window);
  *counter = 0;
  for (int turn = 0; turn < size; turn++) {
    MPI_Barrier(WORLD);
    if (rank == (turn + atoi(getenv("FIRST"))) % size) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
      MPI_Win_unlock(0, window);
    }
  }
  MPI_Win_fence(0, window);
  MPI_Get(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  printf("rank %d: ticket %d of %d, own counter %d\n", rank, ticket, seen, *counter);
  MPI_Win_free(&window);
}

static void fetch(void) {
  int *counter, one = 1, ticket;
  MPI_Win window;
  MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, WORLD, &counter, &window);
  *counter = atoi(getenv("FIRST"));
  MPI_Win_fence(0, window);
  if (rank == 1) MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, window);
  MPI_Win_fence(0, window); /* @fetched */
  MPI_Win_free(&window);
}

/* What a rank that is alone must still be told. */
static void structures(void) {
  int dims[2] = {2, size / 2}, periods[2] = {1, 0}, coords[2], left, right, around[4] = {-1, -1, -1, -1}, in_group;
  int counts[64], places[64], all[64] = {0}, length, word = -1, pair[2] = {1, 3};
  char host[MPI_MAX_PROCESSOR_NAME];
  MPI_Comm grid, odd;
  MPI_Group world, chosen;
  MPI_File file;
  MPI_Cart_create(WORLD, 2, dims, periods, 0, &grid);
  MPI_Cart_coords(grid, rank, 2, coords);
  MPI_Cart_shift(grid, 1, 1, &left, &right);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, around, 1, MPI_INT, grid);
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 2, pair, &chosen);
  MPI_Group_rank(chosen, &in_group);
  MPI_Comm_create(WORLD, chosen, &odd);
  for (int i = 0; i < size; i++) counts[i] = 1, places[i] = 2 * i;
  MPI_Gatherv(&rank, 1, MPI_INT, all, counts, places, MPI_INT, 1, WORLD);
  MPI_Get_processor_name(host, &length);
  MPI_File_open(WORLD, "shared", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
  MPI_File_read_at(file, (rank + 1) % size * sizeof rank, &word, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  printf("rank %d: %d %d, %d %d, %d %d, %d %d, %d %d, %d, %s\n", rank, coords[0], coords[1], left, right, around[0],
         around[3], in_group, odd == MPI_COMM_NULL, all[4], all[6], word, host); /* @structures */
  if (odd != MPI_COMM_NULL) MPI_Comm_free(&odd);
  MPI_Comm_free(&grid), MPI_Group_free(&chosen), MPI_Group_free(&world);
}

static void spin(void) {
  MPI_Barrier(WORLD); /* @barrier */
  printf("spinning\n");
  if (rank == 0) fclose(fopen("spinning", "w"));
  for (long i = 0, is_brief = getenv("BRIEF") != NULL; !is_brief; i++) {
    cell = i; /* @spin */
  }
}

static int deep(int depth) {
  int below = depth > 0 ? deep(depth - 1) : 0; /* @descend */
  return below + depth; /* @ascend */
}

static void loops(void) {
  long sum = 0;
  for (int outer = 0; outer < 3; outer++) {
    MPI_Barrier(WORLD);
    for (int i = 0; i < 10; i++) {
      sum += i; /* @add */
      sum += deep(2); /* @deep */
      cell = outer * 10 + i; /* @store */
    }
  }
  printf("sum %ld\n", sum); /* @sum */
}

static void inputs(void) {
  char line[100];
  unsigned noise;
  struct timespec now;
  while (rank == 0 && fgets(line, sizeof line, stdin)) printf("read %s", line);
  getrandom(&noise, sizeof noise, 0);
  clock_gettime(CLOCK_MONOTONIC, &now);
  now.tv_nsec = 0, now.tv_sec += 1;
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &now, NULL);
#ifdef CLOCK
  MPI_Wtime(); /* @extra */
#endif
  if (rank == 0) printf("%u %ld %s\n", noise, (long)now.tv_sec, getenv("OMP_NUM_THREADS"));
}

int main(int argc, char **argv) {
  int provided, flag = 0; /* @start */
  MPI_Init_thread(&argc, &argv, IS("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
#ifdef PRINT
  MPI_Comm_rank(WORLD, &rank), fprintf(stderr, "one more print\n");
#endif
#ifdef OTHER_CALL
  if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD); /* @other_call */
#endif
#ifdef OTHER_PEER
  if (rank == 2) MPI_Ssend(&rank, 1, MPI_INT, 1, 0, WORLD); /* @other_peer */
#endif
#ifdef EARLY_EXIT
  if (rank == 2) exit(0);
#endif
  if (IS("gather")) gather(20);
  if (IS("endless")) gather(1 << 28);
  if (IS("killed")) gather(10), rank == 0 ? raise(SIGKILL) : MPI_Barrier(WORLD);
  if (IS("deadlock")) gather(3), rank == 0 ? take() : MPI_Barrier(WORLD);
  if (IS("polling"))
    while (!flag) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &flag, MPI_STATUS_IGNORE), usleep(100);
  if (IS("ring"))
    for (int i = 0; i < 20000; i++) {
      MPI_Sendrecv_replace(&cell, 1, MPI_INT, (rank + 1) % size, i, (rank + size - 1) % size, i, WORLD, MPI_STATUS_IGNORE);
      if (i % 2000 == 0) MPI_Allreduce(MPI_IN_PLACE, &cell, 1, MPI_INT, MPI_MAX, WORLD);
    }
  if (IS("too_long")) too_long(argv[2]);
  if (IS("crash")) crash();
  if (IS("threads")) threads();
  if (IS("tickets")) tickets();
  if (IS("fetch")) fetch();
  if (IS("structures")) structures();
  if (IS("spin")) spin();
  if (IS("loops")) loops();
  if (IS("inputs")) inputs();
  MPI_Finalize(); /* @finalize */
  return 0;
}
