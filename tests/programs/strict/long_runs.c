/* Faults that come late in a run or among much other work, and correct programs of the same shapes. */
#include <signal.h>
#include <sys/wait.h>

#include "cases.h"

enum { PASSES = 500, LARGE = 1 << 18 };

// case late_type: 2 type-mismatch late_type_send late_type
CASE(late_type) {
  long word = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    MPI_Datatype type = pass == 300 && !mended ? MPI_BYTE : MPI_LONG;
    if (rank == 0) MPI_Send(&word, 1, type, 1, 0, WORLD); /* @late_type_send */
    else MPI_Recv(&word, 1, MPI_LONG, 0, 0, WORLD, IGNORE); /* @late_type */
  }
}

// case late_receive: 2 type-mismatch late_receive_send late_receive
CASE(late_receive) {
  long word = 0;
  double real;
  for (int pass = 0; pass < PASSES; pass++)
    if (rank == 0) MPI_Send(&word, 1, MPI_LONG, 1, 0, WORLD); /* @late_receive_send */
    else if (pass != 300 || mended) MPI_Recv(&word, 1, MPI_LONG, 0, 0, WORLD, IGNORE);
    else MPI_Recv(&real, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE); /* @late_receive */
}

// case one_too_many: 2 lifetime one_too_many
CASE(one_too_many) {
  int word = 0;
  for (int pass = 0; pass < PASSES; pass++)
    if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, WORLD); /* @one_too_many */
    else if (pass > 0 || mended) MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

// case late_write: 2 buffer-race late_write_start late_write_wait
CASE(late_write) {
  static double edge[64];
  MPI_Request request;
  for (int pass = 0; pass < PASSES; pass++) {
    if (rank == 1) MPI_Recv(edge, 64, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
    if (rank == 1) continue;
    MPI_Isend(edge, 64, MPI_DOUBLE, 1, 0, WORLD, &request); /* @late_write_start */
    if (pass == 300 && !mended) edge[17] = 1;
    MPI_Wait(&request, IGNORE); /* @late_write_wait */
  }
}

static long inbox, outbox;
static MPI_Request exchange[2];

static void start_exchange(long *in, long *out) {
  MPI_Irecv(in, 1, MPI_LONG, 1 - rank, 0, WORLD, &exchange[0]); /* @exchange_receive */
  MPI_Isend(out, 1, MPI_LONG, 1 - rank, 0, WORLD, &exchange[1]); /* @exchange_send */
}

// case late_overlap: 2 buffer-race exchange_receive late_overlap
CASE(late_overlap) {
  for (int pass = 0; pass < PASSES; pass++) {
    int is_early = pass == 300 && !mended;
    start_exchange(&inbox, &outbox);
    if (!is_early) wait_all(2, exchange);
    if (rank == 0) MPI_Send(&inbox, 1, MPI_LONG, 1, 1, WORLD); /* @late_overlap */
    if (is_early) wait_all(2, exchange);
    if (rank == 1) MPI_Recv(&inbox, 1, MPI_LONG, 0, 1, WORLD, IGNORE);
  }
}

// case late_grid: 2 buffer-race exchange_send late_grid
CASE(late_grid) {
  static long grids[2][2];
  for (int pass = 0; pass < PASSES; pass++) {
    long *now = grids[pass % 2];
    start_exchange(&now[0], &now[1]);
    if (pass == 301) grids[mended ? 0 : 1][1] = pass;
    MPI_Waitall(2, exchange, (MPI_Status[2]){0}); /* @late_grid */
  }
}

// case late_overwrite: 2 lifetime exchange_send
CASE(late_overwrite) {
  for (int pass = 0; pass < PASSES; pass++) {
    start_exchange(&inbox, &outbox);
    wait_all(pass == 300 && !mended ? 1 : 2, exchange);
  }
}

// case late_free: 2 buffer-race exchange_send late_free
CASE(late_free) {
  long *out = calloc(1, sizeof *out);
  for (int pass = 0; pass < PASSES; pass++) {
    start_exchange(&inbox, out);
    if (pass == PASSES - 1 && !mended) free(out); /* @late_free */
    wait_all(2, exchange);
  }
  if (mended) free(out);
}

__attribute__((noinline)) static void exchange_local(int waits) {
  long out[1024] = {0};
  start_exchange(&inbox, out);
  if (waits) wait_all(2, exchange);
}

// case late_return: 2 buffer-race exchange_send
CASE(late_return) {
  for (int pass = 0; pass < PASSES; pass++) {
    exchange_local(pass != 300 || mended);
    wait_all(2, exchange);
  }
}

// case late_other_type: 2 type-mismatch exchange_receive late_other_type
CASE(late_other_type) {
  double real = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    if (pass == 300 && !mended && rank == 0) {
      MPI_Sendrecv(&real, 1, MPI_DOUBLE, 1, 0, &inbox, 1, MPI_LONG, 1, 0, WORLD, IGNORE); /* @late_other_type */
      continue;
    }
    start_exchange(&inbox, &outbox);
    wait_all(2, exchange);
  }
}

// case changing_waits: 2 correct
CASE(changing_waits) {
  long total = 0;
  MPI_Status statuses[2];
  for (int pass = 0; pass < 40 * PASSES; pass++) {
    int way = pass / (97 + rank) % 6, done = 0, which;
    outbox = pass;
    start_exchange(&inbox, &outbox);
    for (int i = 0; i < 2 && way < 2; i++) MPI_Wait(&exchange[way ^ i], IGNORE);
    for (int i = 0; i < 2 && way == 2; i++) MPI_Waitany(2, exchange, &which, IGNORE);
    while (way == 3 && !done) MPI_Testall(2, exchange, &done, statuses);
    if (way == 4) MPI_Barrier(MPI_COMM_SELF);
    wait_all(2, exchange);
    total += inbox;
  }
  if (total != 20L * PASSES * (40 * PASSES - 1)) MPI_Abort(WORLD, 3);
}

// case late_size: 1 buffer-size late_size
CASE(late_size) {
  for (int pass = 0; pass < PASSES; pass++) {
    int *cells = calloc(pass == 300 && !mended ? 5 : 6, sizeof *cells);
    MPI_Bcast(cells, 6, MPI_INT, 0, WORLD); /* @late_size */
    free(cells);
  }
}

// case late_swap: 2 needs-buffering late_swap
CASE(late_swap) {
  int out = 0, in;
  for (int pass = 0; pass < PASSES; pass++) {
    MPI_Sendrecv(&out, 1, MPI_INT, 1 - rank, 0, &in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
    if (pass != 300 || mended) continue;
    MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, WORLD); /* @late_swap */
    MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
  }
}

// case after_printing: 2 buffer-race after_printing_start after_printing
CASE(after_printing) {
  int value = 0;
  MPI_Request request;
  if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
  if (rank == 0) return;
  MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request); /* @after_printing_start */
  for (int line = 0; line < 30; line++) printf("rank %d of %d is at %f in %s\n", rank, size, 0.5 * line, __func__);
  fflush(stdout);
  nap(1);
  if (!mended) printf("%d\n", value); /* @after_printing */
  MPI_Wait(&request, IGNORE);
}

// case large_copy: 2 buffer-race large_copy_start large_copy
CASE(large_copy) {
  int *cells = calloc(LARGE, sizeof *cells), *copy = malloc(LARGE * sizeof *copy);
  MPI_Request request;
  if (rank == 0) MPI_Isend(cells, LARGE, MPI_INT, 1, 0, WORLD, &request);
  else MPI_Irecv(cells, LARGE, MPI_INT, 0, 0, WORLD, &request); /* @large_copy_start */
  if (!mended) memcpy(copy, cells, LARGE * sizeof *copy); /* @large_copy */
  MPI_Wait(&request, IGNORE);
  free(cells);
  free(copy);
}

// case race_past_reduce: 3 message-race race_past_reduce
CASE(race_past_reduce) {
  int word = 0, sum;
  if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
  if (rank == 0) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* @race_past_reduce */
  MPI_Reduce(&word, &sum, 1, MPI_INT, MPI_SUM, mended ? 2 : 0, WORLD);
  if (rank == 2) nap(200);
  if (rank == 2) MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
  if (rank == 0) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
}

// case short_array: 1 buffer-size short_array
CASE(short_array) {
  int lengths[3] = {1, 1, 1}, *places = calloc(mended ? 3 : 2, sizeof *places);
  MPI_Datatype type;
  MPI_Type_indexed(3, lengths, places, MPI_INT, &type); /* @short_array */
  MPI_Type_free(&type);
  free(places);
}

// case window_memory: 2 lifetime window_memory window_memory_made +warning
CASE(window_memory) {
  int *cells = calloc(64, sizeof *cells);
  MPI_Win win;
  MPI_Win_create(cells, 64 * sizeof *cells, sizeof *cells, NO_INFO, WORLD, &win); /* @window_memory_made */
  if (!mended) free(cells); /* @window_memory */
  MPI_Win_free(&win);
  if (mended) free(cells);
}

// case window_memory_used: 2 lifetime window_memory_used
CASE(window_memory_used) {
  int *cells = calloc(64, sizeof *cells);
  MPI_Win win;
  MPI_Win_create(cells, 64 * sizeof *cells, sizeof *cells, NO_INFO, WORLD, &win);
  MPI_Win_fence(0, win);
  if (!mended) free(cells);
  MPI_Win_fence(0, win); /* @window_memory_used */
  MPI_Win_free(&win);
  if (mended) free(cells);
}

// case often_freed: 1 buffer-race often_freed
CASE(often_freed) {
  for (int pass = 0; pass < 21; pass++) {
    int *word = calloc(1, sizeof *word), in;
    MPI_Request request;
    MPI_Isend(word, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Recv(&in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    if (!mended) free(word); /* @often_freed */
    MPI_Wait(&request, IGNORE);
    if (mended) free(word);
  }
}

// case never_started: 1 lifetime never_started +warning
CASE(never_started) {
  MPI_Request request;
  MPI_Send_init(&size, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
  if (mended) MPI_Start(&request);
  MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request); /* @never_started */
}

// case changing_runs: 2 correct
CASE(changing_runs) {
  union {
    int whole[8];
    double real[4];
  } box = {{0}};
  long total = 0;
  for (int pass = 0; pass < 40 * PASSES; pass++) {
    int count = 1 + pass / 97 % 4, tag = pass / 1000 % 2;
    MPI_Datatype type = pass / 61 % 2 ? MPI_INT : MPI_DOUBLE;
    box.whole[0] = pass;
    if (rank == 0) MPI_Send(&box, count, type, 1, tag, WORLD);
    else MPI_Recv(&box, count, type, 0, pass / 333 % 2 ? tag : MPI_ANY_TAG, WORLD, IGNORE);
    total += box.whole[0];
  }
  if (rank == 1) printf("%ld\n", total);
}

/* Each rank sleeps with its pages watched, while the other's library has the kernel copy from and to them. */
// case copies_while_watched: 2 correct
CASE(copies_while_watched) {
  int *cells = malloc(2 * LARGE * sizeof *cells);
  long total = 0;
  MPI_Request requests[2];
  MPI_Win win;
  for (int i = 0; i < LARGE; i++) cells[i] = i + rank;
  MPI_Isend(cells, LARGE, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
  MPI_Irecv(cells + LARGE, LARGE, MPI_INT, 1 - rank, 0, WORLD, &requests[1]);
  if (rank == 0) nap(300);
  wait_all(2, requests);
  MPI_Win_create(cells, 2 * LARGE * sizeof *cells, sizeof *cells, NO_INFO, WORLD, &win);
  if (rank == 0) nap(300);
  if (rank == 1) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Put(cells + LARGE, LARGE, MPI_INT, 0, 0, LARGE, MPI_INT, win);
    MPI_Get(cells, LARGE, MPI_INT, 0, LARGE, LARGE, MPI_INT, win);
    MPI_Win_unlock(0, win);
  }
  MPI_Win_free(&win);
  for (int i = 0; i < 2 * LARGE; i++) total += cells[i] * (long)(i % 7);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, WORLD);
  if (rank == 0) printf("%ld\n", total);
  free(cells);
}

static volatile sig_atomic_t signals;

static void count_signal(int number) { signals += number == SIGUSR1; }

// case signal_and_child_while_watched: 1 correct
CASE(signal_and_child_while_watched) {
  int in = 0, out = 7, status = 0;
  MPI_Request request;
  signal(SIGUSR1, count_signal);
  for (int pass = 0; pass < 3; pass++) {
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request);
    if (pass == 0) raise(SIGUSR1);
    if (pass == 1 && fork() == 0) _exit(out);
    if (pass == 1) wait(&status);
    if (pass == 2) status += system("exit 2");
    MPI_Send(&out, 1, MPI_INT, 0, 0, WORLD);
    MPI_Wait(&request, IGNORE);
  }
  printf("%d %d %d\n", signals, WEXITSTATUS(status), in);
}
