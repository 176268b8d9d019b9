// A correct program that makes every kind of recorded call, and prints what they gave.
// With an argument it then hangs on a wrong tag, which hpd can prove only if all its counts are still right.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define MANY 40

static int rank, size, left, right;
static unsigned long digest;

static void note(int value) { digest = digest * 1000003 + value; }

static void send_modes(MPI_Comm comm) {
  int (*blocking[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
  int (*others[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
      MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
  for (int mode = 0; mode < 12; mode++) {
    int got, own = rank + mode;
    MPI_Request receive, send = MPI_REQUEST_NULL;
    MPI_Status status;
    MPI_Irecv(&got, 1, MPI_INT, mode % 2 ? MPI_ANY_SOURCE : left, mode % 3 ? mode : MPI_ANY_TAG, comm, &receive);
    MPI_Barrier(comm);
    if (mode < 4)
      blocking[mode](&own, 1, MPI_INT, right, mode, comm);
    else
      others[mode - 4](&own, 1, MPI_INT, right, mode, comm, &send);
    if (mode >= 8)
      MPI_Start(&send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, &status);
    if (mode >= 8)
      MPI_Request_free(&send);
    note(got + status.MPI_SOURCE + status.MPI_TAG);
  }
}

static void completions(int count) {
  for (int way = 0; way < 8; way++) {
    MPI_Request requests[2 * MANY];
    int got[MANY], indices[2 * MANY], all = 2 * count, done = 0, flag, some;
    for (int i = 0; i < count; i++) {
      MPI_Irecv(&got[i], 1, MPI_INT, MPI_ANY_SOURCE, i, WORLD, &requests[i]);
      MPI_Isend(&rank, 1, MPI_INT, right, i, WORLD, &requests[count + i]);
    }
    while (done < all) {
      switch (way) {
      case 0: MPI_Wait(&requests[done++], MPI_STATUS_IGNORE); break;
      case 1: MPI_Waitall(all, requests, MPI_STATUSES_IGNORE), done = all; break;
      case 2: MPI_Waitany(all, requests, indices, MPI_STATUS_IGNORE), done++; break;
      case 3: MPI_Waitsome(all, requests, &some, indices, MPI_STATUSES_IGNORE), done += some; break;
      case 4: MPI_Test(&requests[done], &flag, MPI_STATUS_IGNORE), done += flag; break;
      case 5: MPI_Testall(all, requests, &flag, MPI_STATUSES_IGNORE), done = flag * all; break;
      case 6: MPI_Testany(all, requests, indices, &flag, MPI_STATUS_IGNORE), done += flag; break;
      case 7: MPI_Testsome(all, requests, &some, indices, MPI_STATUSES_IGNORE), done += some; break;
      }
    }
    note(got[count - 1]);
  }
}

static void probes_and_oddities(void) {
  int got = rank, flag = 0;
  MPI_Request pair[2];
  MPI_Message message;
  MPI_Status status;
  for (int tag = 0; tag < 3; tag++)
    MPI_Bsend(&rank, 1, MPI_INT, right, 50 + tag, WORLD);
  MPI_Probe(left, 50, WORLD, &status);
  MPI_Recv(&got, 1, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
  MPI_Mprobe(MPI_ANY_SOURCE, 51, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  while (!flag)
    MPI_Improbe(left, MPI_ANY_TAG, WORLD, &flag, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(&got, 1, MPI_INT, &message, pair);
  MPI_Wait(pair, MPI_STATUS_IGNORE);
  note(got);

  MPI_Sendrecv(&rank, 1, MPI_INT, right, 53, &got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&got, 1, MPI_INT, right, 54, left, 54, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &flag, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
  note(got + (status.MPI_SOURCE == MPI_PROC_NULL));
  MPI_Sendrecv(&rank, 1, MPI_INT, 0, 55, &got, 1, MPI_INT, 0, 55, MPI_COMM_SELF, MPI_STATUS_IGNORE);

  MPI_Irecv(&got, 1, MPI_INT, left, 56, WORLD, pair);
  MPI_Cancel(pair);
  MPI_Wait(pair, &status);
  MPI_Test_cancelled(&status, &flag);
  note(flag);

  MPI_Recv_init(&got, 1, MPI_INT, left, 57, WORLD, &pair[0]);
  MPI_Send_init(&rank, 1, MPI_INT, right, 57, WORLD, &pair[1]);
  for (int round = 0; round < 3; round++) {
    MPI_Startall(2, pair);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
  }
  MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
  MPI_Request_free(&pair[0]);
  MPI_Request_free(&pair[1]);

  MPI_Isend(&rank, 1, MPI_INT, right, 58, WORLD, pair);
  MPI_Request_free(pair);
  MPI_Recv(&got, 1, MPI_INT, left, 58, WORLD, MPI_STATUS_IGNORE);
  note(got);
}

#define BOTH_WAYS(blocking, nonblocking, ...)                                                                          \
  MPI_##blocking(__VA_ARGS__), note(out[0]);                                                                           \
  MPI_##nonblocking(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE), note(out[0])

static void collectives(MPI_Comm comm) {
  int in[8], out[8] = {0}, ones[8], places[8];
  MPI_Request request;
  for (int i = 0; i < 8; i++)
    in[i] = rank + i, ones[i] = 1, places[i] = i;
  BOTH_WAYS(Barrier, Ibarrier, comm);
  BOTH_WAYS(Bcast, Ibcast, out, 1, MPI_INT, 0, comm);
  BOTH_WAYS(Scatter, Iscatter, in, 1, MPI_INT, out, 1, MPI_INT, 0, comm);
  BOTH_WAYS(Scatterv, Iscatterv, in, ones, places, MPI_INT, out, 1, MPI_INT, 0, comm);
  BOTH_WAYS(Gather, Igather, in, 1, MPI_INT, out, 1, MPI_INT, 0, comm);
  BOTH_WAYS(Gatherv, Igatherv, in, 1, MPI_INT, out, ones, places, MPI_INT, 0, comm);
  BOTH_WAYS(Reduce, Ireduce, in, out, 1, MPI_INT, MPI_SUM, 0, comm);
  BOTH_WAYS(Allreduce, Iallreduce, MPI_IN_PLACE, out, 1, MPI_INT, MPI_MAX, comm);
  BOTH_WAYS(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 1, MPI_INT, comm);
  BOTH_WAYS(Allgatherv, Iallgatherv, in, 1, MPI_INT, out, ones, places, MPI_INT, comm);
  BOTH_WAYS(Alltoall, Ialltoall, in, 1, MPI_INT, out, 1, MPI_INT, comm);
  BOTH_WAYS(Alltoallv, Ialltoallv, in, ones, places, MPI_INT, out, ones, places, MPI_INT, comm);
  BOTH_WAYS(Reduce_scatter, Ireduce_scatter, in, out, ones, MPI_INT, MPI_SUM, comm);
  BOTH_WAYS(Reduce_scatter_block, Ireduce_scatter_block, in, out, 1, MPI_INT, MPI_SUM, comm);
  BOTH_WAYS(Scan, Iscan, in, out, 1, MPI_INT, MPI_SUM, comm);
  // The arguments that only the root's matter may be rubbish elsewhere.
  int own, rubbish = -7;
  MPI_Comm_rank(comm, &own);
  MPI_Gather(own ? in : MPI_IN_PLACE, own ? 1 : rubbish, own ? MPI_INT : MPI_DATATYPE_NULL, out, own ? rubbish : 1,
             own ? MPI_DATATYPE_NULL : MPI_INT, 0, comm);
}

// The library makes calls of its own for this.
static void file_access(void) {
  MPI_File file;
  MPI_Request request;
  MPI_File_open(WORLD, "scratch", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_iwrite_at_all(file, 4 * rank, &rank, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static MPI_Comm communicators(void) {
  MPI_Comm copy, later, half, bridge, merged, ring, chosen;
  MPI_Request request;
  MPI_Group everyone;
  int got[2], periodic = 1;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_idup(copy, &later, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  send_modes(later);
  MPI_Comm_split(WORLD, rank % 2, -rank, &half);
  collectives(half);
  MPI_Intercomm_create(half, 0, copy, rank % 2 ? size - 2 : size - 1, 60, &bridge);
  int own;
  MPI_Comm_rank(half, &own);
  MPI_Sendrecv(&rank, 1, MPI_INT, own, 61, got, 1, MPI_INT, own, 61, bridge, MPI_STATUS_IGNORE);
  MPI_Bcast(got, 1, MPI_INT, rank % 2 ? 0 : own == 0 ? MPI_ROOT : MPI_PROC_NULL, bridge);
  note(got[0]);
  MPI_Intercomm_merge(bridge, rank % 2, &merged);
  collectives(merged);
  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, ring);
  note(got[0] + got[1]);
  MPI_Comm_group(WORLD, &everyone);
  MPI_Comm_create_group(WORLD, everyone, 62, &chosen);
  MPI_Group_free(&everyone);
  MPI_Comm *made[] = {&copy, &later, &half, &bridge, &merged, &ring};
  for (int i = 0; i < 6; i++)
    MPI_Comm_free(made[i]);
  MPI_Comm_set_name(chosen, "chosen");
  return chosen;
}

int main(int argc, char **argv) {
  static char buffer[1 << 16];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  left = (rank + size - 1) % size, right = (rank + 1) % size;
  MPI_Buffer_attach(buffer, sizeof buffer);
  send_modes(WORLD);
  completions(2);
  completions(MANY);
  probes_and_oddities();
  collectives(WORLD);
  file_access();
  MPI_Comm chosen = communicators();
  send_modes(chosen);
  unsigned long total;
  MPI_Reduce(&digest, &total, 1, MPI_UNSIGNED_LONG, MPI_SUM, 0, WORLD);
  if (rank == 0)
    printf("digest %lx\n", total);
  if (argc > 1 && rank == 0)
    MPI_Bsend(&rank, 1, MPI_INT, 1, 3, chosen); /* @stray */
  if (argc > 1 && rank == 1)
    MPI_Recv(&left, 1, MPI_INT, 0, 4, chosen, MPI_STATUS_IGNORE);
  MPI_Comm_free(&chosen);
  MPI_Finalize();
  return 0;
}
