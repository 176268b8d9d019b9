// One rank is late for each way to make a communicator, and for exchanges with neighbours that are empty or absent.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static int rank;

static void late(int who) {
  if (rank == who)
    usleep(700000);
}

static MPI_Group world;

static void show(const char *name, MPI_Comm *comm) {
  int sum;
  MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, *comm);
  printf("%s: %d\n", name, sum);
  MPI_Comm_free(comm);
}

// On each rank a different tag is late, so at first the ranks stand in calls that do not match.
static void *create(void *tag) {
  MPI_Comm comm;
  late(*(int *)tag - 1);
  MPI_Comm_create_group(MPI_COMM_WORLD, world, *(int *)tag, &comm);
  show("thread's group", &comm);
  return NULL;
}

int main(int argc, char **argv) {
  int level;
  pthread_t thread;
  MPI_Group self;
  MPI_Comm comm, alone, bridge, line;
  MPI_Request request;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Comm_group(MPI_COMM_SELF, &self);

  // Only rank 1 makes the first of these, with the same tag.
  if (rank == 1) {
    MPI_Comm_create_group(MPI_COMM_WORLD, self, 7, &comm);
    show("own group", &comm);
  }
  late(1);
  MPI_Comm_create_group(MPI_COMM_WORLD, world, 7, &comm);
  show("group", &comm);

  pthread_create(&thread, NULL, create, &(int){1});
  create(&(int){2});
  pthread_join(thread, NULL);

  MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
  late(0);
  MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, 1 - rank, 7, &bridge);
  late(1);
  MPI_Intercomm_merge(bridge, rank, &comm);
  show("merged", &comm);
  show("bridge", &bridge);
  show("alone", &alone);

  // Rank 1 starts its duplicate only when rank 0 has started and sent.
  if (rank == 1)
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  late(1);
  MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
  if (rank == 0)
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  show("duplicate", &comm);

  // The outer neighbours are MPI_PROC_NULL. Rank 0 may run through the empty exchanges.
  int edges[2] = {rank, rank}, halos[2] = {-1, -1}, none[2] = {0, 0};
  MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, none, none, 0, none, none, MPI_INFO_NULL, 0, &comm);
  late(1);
  MPI_Neighbor_allgather(edges, 1, MPI_INT, halos, 1, MPI_INT, comm);
  MPI_Neighbor_alltoallv(edges, none, none, MPI_INT, halos, none, none, MPI_INT, line);
  MPI_Neighbor_alltoall(edges, 0, MPI_INT, halos, 0, MPI_INT, line);
  MPI_Neighbor_alltoall(edges, 1, MPI_INT, halos, 1, MPI_INT, line);
  printf("halos %d %d\n", halos[0], halos[1]);
  MPI_Comm_free(&comm);
  MPI_Comm_free(&line);
  MPI_Group_free(&self);
  MPI_Group_free(&world);
  return MPI_Finalize();
}
