/* A brute-force search for an XOR key. Rank 0 hands out ranges of keys, each in proportion to the speed that its
   worker last had. The key is found, but one worker hardly helps. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LENGTH 512
#define SECRET 0x5a3c96
#define FIRST_RANGE 20000
#define SECONDS_PER_RANGE 0.005

struct range {
  long first, count;
};

struct result {
  long key;
  double speed;
};

static unsigned char known[LENGTH], cipher[LENGTH];
static int tolerance;
static long keys_tried, bytes_compared;

static unsigned char pad(long key, int at) { return key >> at % 3 * 8; }

/* Gives up on a key once more bytes are wrong than `tolerance` allows. */
static int fits(long key) {
  int wrong = 0;
  for (int at = 0; at < LENGTH && wrong <= tolerance; at++, bytes_compared++)
    wrong += (cipher[at] ^ pad(key, at)) != known[at];
  return wrong == 0;
}

static void work(int rank, const int *tolerances) {
  tolerance = tolerances[rank];
  for (struct range range;;) {
    MPI_Recv(&range, sizeof range, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (range.count == 0)
      return;
    /* Processor time, which does not run on while a debugger holds the rank. */
    clock_t start = clock();
    struct result result = {-1, 0};
    for (long key = range.first; key < range.first + range.count; key++, keys_tried++)
      if (fits(key))
        result.key = key;
    result.speed = range.count * (double)CLOCKS_PER_SEC / (clock() - start + 1);
    MPI_Send(&result, sizeof result, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

static void hand_out(int worker, long count) {
  static long next;
  struct range range = {next, count};
  next += count;
  MPI_Send(&range, sizeof range, MPI_BYTE, worker, 0, MPI_COMM_WORLD);
}

static void report(long key, const double *speed) { printf("key = %#lx\n", key); }

static void lead(int size) {
  double *speed = calloc(size, sizeof *speed);
  long key = -1;
  for (int worker = 1; worker < size; worker++)
    hand_out(worker, FIRST_RANGE);
  for (int busy = size - 1; busy > 0;) {
    struct result result;
    MPI_Status status;
    MPI_Recv(&result, sizeof result, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    speed[status.MPI_SOURCE] = result.speed;
    key = result.key >= 0 ? result.key : key;
    busy -= key >= 0;
    hand_out(status.MPI_SOURCE, key >= 0 ? 0 : 1 + result.speed * SECONDS_PER_RANGE);
  }
  report(key, speed);
  free(speed);
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  strcpy((char *)known, "Every message starts with the weather.");
  for (int at = 0; at < LENGTH; at++)
    cipher[at] = known[at] ^ pad(SECRET, at);
  /* Workers need no tolerance. The entry of rank 0 is never used. */
  int tolerances[size], workers = size - 1;
  for (int other = 0; other < size; other++)
    tolerances[other] = LENGTH;
  for (int worker = 1; worker < workers; worker++)
    tolerances[worker] = 0;
  if (workers == 0)
    puts("the search needs at least 2 ranks");
  else if (rank == 0)
    lead(size);
  else
    work(rank, tolerances);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
