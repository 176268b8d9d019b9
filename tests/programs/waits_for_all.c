// Measures which calls wait for a rank that comes late, on three ranks of one machine. Rank 0 is late, and then rank 2.
// Prints `NAME left early` where another rank left a call before the late one entered it, or gave up its lock.
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { RANKS = 3, LOCK_ALL = -1 };

static int rank, late, checked;
static double entered;
static MPI_Group world;
static const char *flavour = "";

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

// The late rank keeps the library going, as it would if it stood in another call.
static void arrive(void) {
  int found;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == late)
    for (double end = now() + 0.15; now() < end; usleep(1000))
      MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  entered = now();
}

static void judge(const char *name, double left) {
  double times[RANKS][2];
  MPI_Allgather((double[]){entered, left}, 2, MPI_DOUBLE, times, 2, MPI_DOUBLE, MPI_COMM_WORLD);
  checked++;
  for (int other = 0; other < RANKS; other++)
    if (rank == 0 && other != late && times[other][1] < times[late][0])
      printf("%s%s (rank %d, with %d late) left early\n", name, flavour, other, late);
}

#define CHECK(name, call) (arrive(), call, judge(name, now()))

static void lock(int kind, int target, MPI_Win window) {
  kind == LOCK_ALL ? MPI_Win_lock_all(0, window) : MPI_Win_lock(kind, target, 0, window);
}

static void unlock(int kind, int target, MPI_Win window) {
  kind == LOCK_ALL ? MPI_Win_unlock_all(window) : MPI_Win_unlock(target, window);
}

// The late rank holds a lock and never flushes. A library that puts off the lock may still wait in the unlock.
static void check_lock(const char *name, int wanted, int held, MPI_Win window) {
  for (int is_own = 0; is_own < 2; is_own++) {
    const int target = is_own ? late : 1;
    int word;
    char text[128];
    if (rank == late)
      lock(held, target, window);
    arrive();
    if (rank != late)
      lock(wanted, target, window);
    const double locked = now();
    if (rank != late)
      MPI_Get(&word, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    unlock(rank == late ? held : wanted, target, window);
    const double unlocked = now();
    snprintf(text, sizeof text, "%s at rank %d", name, target);
    judge(text, locked);
    snprintf(text, sizeof text, "Win_unlock after %s at rank %d", name, target);
    judge(text, unlocked);
  }
}

static void check_epochs(MPI_Win window) {
  MPI_Group peers;
  (rank == late ? MPI_Group_excl : MPI_Group_incl)(world, 1, &late, &peers);
  CHECK("first Win_fence", MPI_Win_fence(0, window));
  CHECK("later Win_fence", MPI_Win_fence(0, window));
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  CHECK("Win_fence after NOSUCCEED", MPI_Win_fence(0, window));
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

  arrive();
  rank == late ? MPI_Win_post(peers, 0, window) : MPI_Win_start(peers, 0, window);
  const double started = now();
  rank == late ? MPI_Win_wait(window) : MPI_Win_complete(window);
  const double completed = now();
  judge("Win_start", started);
  judge("Win_complete before the post", completed);

  rank == late ? MPI_Win_start(peers, 0, window) : MPI_Win_post(peers, 0, window);
  CHECK("Win_wait", rank == late ? MPI_Win_complete(window) : MPI_Win_wait(window));
  MPI_Group_free(&peers);
}

static void check_window(const char *kind, MPI_Win window) {
  flavour = kind;
  check_epochs(window);
  check_lock("Win_lock exclusive behind exclusive", MPI_LOCK_EXCLUSIVE, MPI_LOCK_EXCLUSIVE, window);
  check_lock("Win_lock exclusive behind shared", MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED, window);
  check_lock("Win_lock exclusive behind lock_all", MPI_LOCK_EXCLUSIVE, LOCK_ALL, window);
  check_lock("Win_lock shared behind exclusive", MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE, window);
  check_lock("Win_lock_all behind exclusive", LOCK_ALL, MPI_LOCK_EXCLUSIVE, window);
  CHECK("Win_free", MPI_Win_free(&window));
  flavour = "";
}

static void check_windows(void) {
  static int cells[4];
  int *base;
  MPI_Win window;
  CHECK("Win_create", MPI_Win_create(cells, sizeof cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window));
  check_window(" on a created window", window);
  CHECK("Win_allocate", MPI_Win_allocate(sizeof cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window));
  check_window(" on an allocated window", window);
  CHECK("Win_allocate_shared", MPI_Win_allocate_shared(sizeof cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window));
  MPI_Win_free(&window);
  CHECK("Win_create_dynamic", MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window));
  MPI_Win_free(&window);
}

static void check_file(void) {
  const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File file;
  CHECK("File_open", MPI_File_open(MPI_COMM_WORLD, "waits_for_all.dat", mode, MPI_INFO_NULL, &file));
  MPI_File_close(&file);
}

// One group is `single` alone. The other two ranks have `leader`.
static void check_bridge(const char *role, int single, int leader) {
  char text[128];
  MPI_Comm side, bridge, merged;
  const int remote = rank == single ? leader : single;
  MPI_Comm_split(MPI_COMM_WORLD, rank == single, rank != leader, &side);
  snprintf(text, sizeof text, "Intercomm_create with a late %s", role);
  CHECK(text, MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, remote, 7, &bridge));
  snprintf(text, sizeof text, "Intercomm_merge with a late %s", role);
  CHECK(text, MPI_Intercomm_merge(bridge, rank == single, &merged));
  MPI_Comm_free(&merged);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&side);
}

static void check_communicators(void) {
  int edges[2] = {0, 0}, halos[2];
  MPI_Comm comm;
  MPI_Request request;
  CHECK("Comm_create_group", MPI_Comm_create_group(MPI_COMM_WORLD, world, 7, &comm));
  MPI_Comm_free(&comm);
  CHECK("Comm_idup", (MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)));
  MPI_Comm_free(&comm);
  // This member is local to rank 1, and remote to the third rank.
  check_bridge("member", 2 - late, 1);
  check_bridge("leader of two", 2 - late, late);
  check_bridge("lone leader", late, 1);
  MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){RANKS}, (int[]){1}, 0, &comm);
  CHECK("Neighbor_alltoall", MPI_Neighbor_alltoall(edges, 1, MPI_INT, halos, 1, MPI_INT, comm));
  MPI_Comm_free(&comm);
}

// Open MPI 5 has these calls, but says that it is MPI 3.1.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void check_groups(const char *name, MPI_Group all, int single, int leader) {
  MPI_Group one, two;
  MPI_Comm bridge;
  MPI_Group_incl(all, 1, &single, &one);
  MPI_Group_incl(all, 2, (int[]){leader, RANKS - single - leader}, &two);
  const MPI_Group local = rank == single ? one : two, remote = rank == single ? two : one;
  CHECK(name,
        MPI_Intercomm_create_from_groups(local, 0, remote, 0, "bridge", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &bridge));
  MPI_Comm_free(&bridge);
  MPI_Group_free(&one);
  MPI_Group_free(&two);
}

static void check_mpi_4(void) {
  int sum;
  MPI_Request request;
  MPI_Comm comm;
  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  CHECK("persistent Barrier", (MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE)));
  MPI_Request_free(&request);
  MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  CHECK("persistent Allreduce", (MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE)));
  MPI_Request_free(&request);
  CHECK("Comm_create_from_group", MPI_Comm_create_from_group(world, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
  MPI_Comm_free(&comm);
  check_groups("Intercomm_create_from_groups with a late member", world, 2 - late, 1);
  check_groups("Intercomm_create_from_groups with a late leader of two", world, 2 - late, late);
  check_groups("Intercomm_create_from_groups with a late lone leader", world, late, 1);
}
#else
static void check_mpi_4(void) {}
#endif

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (late = 0; late < RANKS; late += RANKS - 1) {
    check_windows();
    check_file();
    check_communicators();
    check_mpi_4();
  }
  if (rank == 0)
    printf("checked %d calls\n", checked);
  MPI_Group_free(&world);
  return MPI_Finalize();
}
