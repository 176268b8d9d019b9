/* Four ranks use every kind of message and collective. Each prints the bytes that it has logically sent to each rank:
   first in messages, then in collectives. */
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define EACH for (int to = 0; to < 4; to++)
static int me, out[4096], in[4096], counts[4], mine[4], places[4] = {0, 100, 200, 300};
static long messages[4], collectives[4];

static void flow(int to, int ints) { collectives[to] += to == me ? 0 : 4 * ints; }

static void point_to_point(MPI_Comm reversed) {
  int next = (me + 1) % 4, last = (me + 3) % 4, index;
  MPI_Request both[2];
  MPI_Datatype strided;
  MPI_Message found;
  MPI_Type_vector(3, 2, 5, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Irecv(in, 999, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &both[0]);
  MPI_Isend(out, 2, strided, 3 - next, 5, reversed, &both[1]);
  MPI_Waitany(2, both, &index, MPI_STATUS_IGNORE);
  MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
  MPI_Type_free(&strided);
  messages[next] += 48;
  MPI_Recv_init(in, 50, MPI_INT, next, 6, WORLD, &both[0]);
  MPI_Send_init(out, 7, MPI_INT, last, 6, WORLD, &both[1]);
  for (int round = 0; round < 3; round++, messages[last] += 28) {
    MPI_Startall(2, both);
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&both[0]), MPI_Request_free(&both[1]);
  MPI_Sendrecv_replace(in, 1, MPI_INT, me, 7, me, 7, WORLD, MPI_STATUS_IGNORE);
  messages[me] += 4;
  MPI_Isend(out, 9, MPI_INT, me ^ 2, 8, WORLD, &both[0]);
  MPI_Mprobe(me ^ 2, 8, WORLD, &found, MPI_STATUS_IGNORE);
  MPI_Mrecv(in, 9, MPI_INT, &found, MPI_STATUS_IGNORE);
  MPI_Wait(&both[0], MPI_STATUS_IGNORE);
  messages[me ^ 2] += 36;
  MPI_Send(out, 99, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Irecv(in, 1, MPI_INT, next, 99, WORLD, &both[0]);
  MPI_Cancel(&both[0]);
  MPI_Wait(&both[0], MPI_STATUS_IGNORE);
}

static void rooted(MPI_Comm reversed) {
  MPI_Bcast(in, 10, MPI_INT, 1, reversed);
  MPI_Scatter(out, 11, MPI_INT, me == 2 ? MPI_IN_PLACE : in, 11, MPI_INT, 2, WORLD);
  MPI_Scatterv(out, counts, places, MPI_INT, in, counts[me], MPI_INT, 2, WORLD);
  EACH flow(to, me == 2 ? 21 + counts[to] : 0);
  MPI_Gather(me == 1 ? MPI_IN_PLACE : out, 12, MPI_INT, in, 12, MPI_INT, 1, WORLD);
  MPI_Gatherv(out, counts[me], MPI_INT, in, counts, places, MPI_INT, 1, WORLD);
  MPI_Reduce(out, in, 13, MPI_INT, MPI_SUM, 1, WORLD);
  flow(1, 25 + counts[me]);
}

static void among_all(void) {
  MPI_Request request;
  MPI_Datatype types[4] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
  int offsets[4] = {0, 400, 800, 1200};
  MPI_Iallreduce(MPI_IN_PLACE, in, 14, MPI_INT, MPI_MAX, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 15, MPI_INT, WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, WORLD);
  MPI_Alltoall(out, 16, MPI_INT, in, 16, MPI_INT, WORLD);
  MPI_Reduce_scatter_block(out, in, 17, MPI_INT, MPI_SUM, WORLD);
  EACH flow(to, 62 + counts[me]);
  MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD);
  MPI_Alltoallw(out, counts, offsets, types, in, mine, offsets, types, WORLD);
  MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
  EACH flow(to, 3 * counts[to]);
  MPI_Scan(out, in, 18, MPI_INT, MPI_SUM, WORLD);
  MPI_Exscan(out, in, 19, MPI_INT, MPI_SUM, WORLD);
  EACH flow(to, to > me ? 37 : 0);
  MPI_Barrier(WORLD);
}

static void topologies_and_two_groups(void) {
  MPI_Comm line, star, half, inter;
  int size = 4, open = 0, opposite = me ^ 2, weight = 1;
  MPI_Cart_create(WORLD, 1, &size, &open, 0, &line);
  MPI_Neighbor_alltoall(out, 20, MPI_INT, in, 20, MPI_INT, line);
  EACH flow(to, to == me - 1 || to == me + 1 ? 20 : 0);
  MPI_Dist_graph_create_adjacent(WORLD, 1, &opposite, &weight, 1, &opposite, &weight, MPI_INFO_NULL, 0, &star);
  MPI_Neighbor_allgather(out, 21, MPI_INT, in, 21, MPI_INT, star);
  flow(opposite, 21);
  MPI_Comm_split(WORLD, me % 2, me, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - me % 2, 77, &inter);
  MPI_Sendrecv(out, 22, MPI_INT, me / 2, 0, in, 22, MPI_INT, me / 2, 0, inter, MPI_STATUS_IGNORE);
  messages[me ^ 1] += 88;
  MPI_Bcast(in, 23, MPI_INT, me == 3 ? MPI_ROOT : me == 1 ? MPI_PROC_NULL : 1, inter);
  MPI_Allreduce(out, in, 24, MPI_INT, MPI_SUM, inter);
  EACH flow(to, (to + me) % 2 * (me == 3 ? 47 : 24));
}

static void files(void) {
  MPI_File shared;
  MPI_File_open(WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &shared);
  MPI_File_write_at_all(shared, me * 100, out, 25, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(shared, me * 100, in, 5, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&shared);
  if (me == 0) {
    FILE *own = fopen("own <b>", "w+");
    fprintf(own, "%d %d %d %d %d %.1f %s\n", 1, 2, 3, 4, 5, 6.5, "seven");
    fwrite(out, 4, 20, own);
    rewind(own);
    fputs(fgets((char *)in, 100, own), stdout);
    fclose(own);
  }
}

int main(int argc, char **argv) {
  MPI_Comm reversed;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &me);
  MPI_Comm_split(WORLD, 0, -me, &reversed);
  EACH counts[to] = 30 + to, mine[to] = 30 + me;
  point_to_point(reversed);
  rooted(reversed);
  among_all();
  topologies_and_two_groups();
  files();
  printf("row %d %ld %ld %ld %ld %ld %ld %ld %ld\n", me, messages[0], messages[1], messages[2], messages[3], collectives[0],
         collectives[1], collectives[2], collectives[3]);
  return MPI_Finalize();
}
