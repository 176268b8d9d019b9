// Two OpenMP threads of rank 1 set two locks in opposite orders, while rank 0 waits in a barrier.
// ranks: 2
// verdict: deadlock
// flags: -fopenmp
// suspects: [1]
// says: thread 1 in omp_set_lock, which thread 0 holds since
// says: at locks
// says: at waits
#include <mpi.h>
#include <omp.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank, level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  omp_lock_t locks[2];
  omp_init_lock(&locks[0]);
  omp_init_lock(&locks[1]);
  if (rank == 1) {
  #pragma omp parallel num_threads(2)
    {
      const int own = omp_get_thread_num();
      omp_set_lock(&locks[own]);
  #pragma omp barrier
      if (fixed)
        omp_unset_lock(&locks[own]);
      omp_set_lock(&locks[1 - own]); /* @locks */
      omp_unset_lock(&locks[1 - own]);
      if (!fixed)
        omp_unset_lock(&locks[own]);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD); /* @waits */
  MPI_Finalize();
  return 0;
}
