// Rank 0 stands in barriers while the threads of rank 1 wait for locks in ways that only look like deadlocks.
// flags: -fopenmp
#include <errno.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t pair[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t lost[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both, both_lost;
static int sides[2] = {0, 1};

static void linger(void) { usleep(700000); }

// These two do deadlock, but nothing waits for them.
static void *cross_for_ever(void *side) {
  pthread_mutex_lock(&lost[*(int *)side]);
  pthread_barrier_wait(&both_lost);
  pthread_mutex_lock(&lost[1 - *(int *)side]);
  return NULL;
}

// Side 0 waits for a mutex that names it as the owner, and side 1 unlocks it.
static void *hand_over(void *side) {
  if (*(int *)side == 0)
    pthread_mutex_lock(&pair[0]);
  pthread_barrier_wait(&both);
  if (*(int *)side == 0)
    pthread_mutex_lock(&pair[0]);
  else
    linger();
  pthread_mutex_unlock(&pair[0]);
  return NULL;
}

// Side 1 closes the cycle only with trylock, and backs off.
static void *back_off(void *side) {
  const int own = *(int *)side;
  pthread_mutex_lock(&pair[own]);
  pthread_barrier_wait(&both);
  if (own == 0) {
    pthread_mutex_lock(&pair[1]);
    pthread_mutex_unlock(&pair[1]);
  } else {
    for (int i = 0; i < 14 && pthread_mutex_trylock(&pair[0]) == EBUSY; i++)
      usleep(50000);
  }
  pthread_mutex_unlock(&pair[own]);
  return NULL;
}

// Side 1 closes the cycle with a time limit.
static void *time_out(void *side) {
  const int own = *(int *)side;
  pthread_mutex_lock(&pair[own]);
  pthread_barrier_wait(&both);
  if (own == 0) {
    pthread_mutex_lock(&pair[1]);
    pthread_mutex_unlock(&pair[1]);
  } else {
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += 700000000;
    end.tv_sec += end.tv_nsec / 1000000000, end.tv_nsec %= 1000000000;
    printf("timed out=%d\n", pthread_mutex_timedlock(&pair[0], &end) == ETIMEDOUT);
  }
  pthread_mutex_unlock(&pair[own]);
  return NULL;
}

static void on_both_sides(void *(*work)(void *)) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, &sides[1]);
  work(&sides[0]);
  pthread_join(thread, NULL);
}

// One thread works, one waits for the critical section, and one for a mutex that is held around it.
static void long_critical_section(void) {
  int first = 1;
#pragma omp parallel num_threads(3)
  {
    const int is_guarded = omp_get_thread_num() > 0;
    if (is_guarded)
      pthread_mutex_lock(&pair[0]);
#pragma omp critical
    if (first)
      first = 0, linger();
    if (is_guarded)
      pthread_mutex_unlock(&pair[0]);
  }
}

static void nested_locks(void) {
  omp_nest_lock_t lock;
  omp_init_nest_lock(&lock);
#pragma omp parallel num_threads(2)
  {
    const int holds = omp_get_thread_num() == 1;
    if (holds)
      omp_set_nest_lock(&lock);
#pragma omp barrier
    omp_set_nest_lock(&lock);
    omp_unset_nest_lock(&lock);
    if (holds)
      linger(), omp_unset_nest_lock(&lock);
  }
  omp_destroy_nest_lock(&lock);
}

// Thread 0 sets the lock twice, and thread 1 unsets it in between.
static void hand_over_in_team(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
  omp_set_lock(&lock);
#pragma omp parallel num_threads(2)
  {
    if (omp_get_thread_num() == 0)
      omp_set_lock(&lock);
    else
      linger();
    omp_unset_lock(&lock);
  }
  omp_destroy_lock(&lock);
}

int main(int argc, char **argv) {
  void *(*const posix[])(void *) = {hand_over, back_off, time_out};
  void (*const openmp[])(void) = {long_critical_section, nested_locks, hand_over_in_team};
  int rank, level;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  pthread_barrier_init(&both, NULL, 2);
  pthread_barrier_init(&both_lost, NULL, 2);
  for (int i = 0; i < 2; i++)
    pthread_create(&thread, NULL, cross_for_ever, &sides[i]);
  for (int i = 0; i < 6; i++) {
    if (rank == 1)
      i < 3 ? on_both_sides(posix[i]) : openmp[i - 3]();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  printf("rank %d ends\n", rank);
  return MPI_Finalize();
}
