/* A program for each seed: rounds of messages over several communicators, taken by every kind of wildcard, probe, test
   and wait, with cancels and persistent requests. Each rank prints a digest of all that it saw, and in what order. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define MOST 64
#define LONGEST 6000

static unsigned long digest, plan, own, jitter;
static int rank, size, steps;
static int in[MOST][LONGEST], out[MOST][LONGEST];

static unsigned draw(unsigned long *state, unsigned range) {
  *state = *state * 6364136223846793005UL + 1442695040888963407UL;
  return (*state >> 33) % range;
}

static void see(unsigned long value) {
  digest = (digest ^ value) * 1099511628211UL; /* @see */
}

/* The process id is not recorded, so no two runs are timed alike. */
static void dawdle(void) {
  if (draw(&jitter, 3) == 0) usleep(draw(&jitter, 300));
}

static void got(const int *message, MPI_Status *status) {
  int count;
  MPI_Get_count(status, MPI_INT, &count);
  steps++; /* @got */
  see(status->MPI_SOURCE), see(status->MPI_TAG), see(message[0]), see(message[count - 1]);
}

static void take_by_requests(MPI_Comm comm, int tag, int count) {
  MPI_Request requests[MOST];
  MPI_Status statuses[MOST];
  int way = draw(&own, 7), indices[MOST], left = count, flag, done;
  for (int i = 0; i < count; i++) MPI_Irecv(in[i], LONGEST, MPI_INT, MPI_ANY_SOURCE, tag, comm, &requests[i]);
  for (; left > 0; see(done), left -= done) {
    done = 1;
    switch (way) {
    case 0: MPI_Waitany(count, requests, indices, statuses); break;
    case 1: MPI_Testany(count, requests, indices, &done, statuses); break;
    case 2: MPI_Waitsome(count, requests, &done, indices, statuses); break;
    case 3: MPI_Testsome(count, requests, &done, indices, statuses); break;
    case 4: MPI_Test(&requests[indices[0] = left - 1], &done, statuses); break;
    case 5:
      MPI_Request_get_status(requests[indices[0] = left - 1], &done, MPI_STATUS_IGNORE);
      if (done) MPI_Wait(&requests[left - 1], statuses);
      break;
    default:
      MPI_Testall(count, requests, &flag, statuses);
      done = flag ? count : 0;
      for (int i = 0; i < done; i++) indices[i] = i;
    }
    for (int i = 0; i < done; i++) see(indices[i]), got(in[indices[i]], &statuses[i]);
  }
}

/* Returns whether the cancel came too late. */
static int take_or_cancel(MPI_Request *request) {
  MPI_Status status;
  int was_cancelled;
  dawdle();
  MPI_Cancel(request);
  MPI_Wait(request, &status);
  MPI_Test_cancelled(&status, &was_cancelled);
  see(was_cancelled);
  if (!was_cancelled) got(in[0], &status);
  return !was_cancelled;
}

/* Returns how many of the messages it has taken. */
static int take(MPI_Comm comm, int tag, int most) {
  MPI_Status status;
  MPI_Request request;
  MPI_Message message;
  int flag = 0, count = 1 + draw(&own, most), taken = 0, peers;
  MPI_Comm_size(comm, &peers);
  switch (draw(&own, 11)) {
  case 0: MPI_Recv(in[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status); break;
  case 1:
    MPI_Probe(MPI_ANY_SOURCE, tag, comm, &status);
    MPI_Recv(in[0], LONGEST, MPI_INT, status.MPI_SOURCE, tag, comm, &status);
    break;
  case 2:
    for (; !flag; see(flag)) MPI_Iprobe(MPI_ANY_SOURCE, tag, comm, &flag, &status);
    MPI_Recv(in[0], LONGEST, MPI_INT, status.MPI_SOURCE, tag, comm, &status);
    break;
  case 3:
    MPI_Mprobe(MPI_ANY_SOURCE, tag, comm, &message, &status);
    MPI_Mrecv(in[0], LONGEST, MPI_INT, &message, &status);
    break;
  case 4:
    for (int from = 0; !flag; see(from++)) MPI_Improbe(from % peers, tag, comm, &flag, &message, &status);
    MPI_Imrecv(in[0], LONGEST, MPI_INT, &message, &request);
    MPI_Wait(&request, &status);
    break;
  case 5:
    MPI_Irecv(in[0], LONGEST, MPI_INT, draw(&own, 2) ? MPI_ANY_SOURCE : (int)draw(&own, peers), tag, comm, &request);
    return take_or_cancel(&request);
  case 6:
    MPI_Recv_init(in[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, tag, comm, &request);
    for (; taken < count; taken++) {
      MPI_Start(&request);
      for (flag = 0; !flag; see(flag)) MPI_Test(&request, &flag, &status);
      got(in[0], &status);
    }
    MPI_Request_free(&request);
    return taken;
  case 7:
    MPI_Recv_init(in[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, tag, comm, &request);
    for (int i = 0; i < count; i++) {
      MPI_Startall(1, &request);
      taken += take_or_cancel(&request);
    }
    MPI_Request_free(&request);
    return taken;
  case 8:
    MPI_Sendrecv(out[0], 0, MPI_INT, MPI_PROC_NULL, 0, in[0], LONGEST, MPI_INT, MPI_ANY_SOURCE, tag, comm, &status);
    break;
  default: take_by_requests(comm, tag, count); return count;
  }
  got(in[0], &status);
  return 1;
}

static void read_inputs(void) {
  struct timespec now;
  struct timeval day;
  unsigned noise;
  clock_gettime(CLOCK_MONOTONIC, &now);
  gettimeofday(&day, NULL);
  getrandom(&noise, sizeof noise, 0);
  see(now.tv_nsec), see(day.tv_usec), see(noise), see(clock()), see(time(NULL)), see(MPI_Wtime() * 1e9);
}

static void collect(MPI_Comm comm) {
  unsigned long all[MOST], sum;
  int peers, counts[MOST], places[MOST], flag = 0;
  MPI_Request request;
  MPI_Datatype spread;
  MPI_Comm_size(comm, &peers);
  for (int i = 0; i < peers; i++) counts[i] = 1, places[i] = peers - 1 - i;
  MPI_Allgatherv(&digest, 1, MPI_UNSIGNED_LONG, all, counts, places, MPI_UNSIGNED_LONG, comm);
  MPI_Iallreduce(all, &sum, 1, MPI_UNSIGNED_LONG, MPI_SUM, comm, &request);
  for (; !flag; see(flag)) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
  MPI_Type_vector(2, 1, 3, MPI_UNSIGNED_LONG, &spread);
  MPI_Type_commit(&spread);
  all[3] = digest;
  MPI_Ibcast(all, 1, spread, draw(&plan, peers), comm, &request);
  MPI_Type_free(&spread);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  see(sum), see(all[0]), see(all[1]), see(all[3]);
}

static void play_round(MPI_Comm comm, int round) {
  MPI_Request sends[MOST];
  int me, peers, sent = 0, due = 0, any_tag = draw(&plan, 4) == 0;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &peers);
  /* With any tag, a message of another round must not be on its way. */
  if (any_tag) MPI_Barrier(comm);
  for (int i = 0, count = 1 + draw(&plan, 24); i < count; i++) {
    int from = draw(&plan, peers), to = (from + 1 + draw(&plan, peers - 1)) % peers;
    int length = draw(&plan, 8) ? 2 : LONGEST, tag = any_tag ? (int)draw(&plan, 9) : round;
    due += to == me;
    if (from != me) continue;
    dawdle();
    out[sent][0] = i, out[sent][length - 1] = digest;
    (i % 3 ? MPI_Isend : MPI_Issend)(out[sent], length, MPI_INT, to, tag, comm, &sends[sent]);
    sent++;
  }
  while (due > 0) due -= take(comm, any_tag ? MPI_ANY_TAG : round, due);
  for (int index; sent > 0 && (MPI_Waitany(sent, sends, &index, MPI_STATUS_IGNORE), index != MPI_UNDEFINED);) see(index);
  if (any_tag) collect(comm);
}

int main(int argc, char **argv) {
  MPI_Comm comms[4] = {MPI_COMM_WORLD};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  plan = atoi(argv[1]), own = plan * 1000 + rank, jitter = getpid();
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[2]);
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &comms[3]);
  for (int round = 0; round < atoi(argv[2]); round++) {
    play_round(comms[draw(&plan, 4)], round);
    if (draw(&plan, 4) == 0) read_inputs();
  }
  for (int i = 1; i < 4; i++) MPI_Comm_free(&comms[i]);
  printf("rank %d of %d: %d messages, digest %016lx\n", rank, size, steps, digest); /* @report */
  MPI_Finalize();
  return 0;
}
