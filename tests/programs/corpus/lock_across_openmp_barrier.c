// An OpenMP thread of rank 1 takes a lock into a barrier, and the other wants that lock before the barrier.
// ranks: 2
// verdict: deadlock
// flags: -fopenmp
// suspects: [1]
// says: every thread is asleep
// says: at locks
// says: at waits
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  omp_lock_t lock;
  omp_init_lock(&lock);
  if (rank == 1) {
  #pragma omp parallel num_threads(2)
    {
      omp_set_lock(&lock); /* @locks */
      if (fixed)
        omp_unset_lock(&lock);
  #pragma omp barrier
      if (!fixed)
        omp_unset_lock(&lock);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
