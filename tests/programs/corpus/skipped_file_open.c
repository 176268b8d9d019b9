// Rank 2 has no output, and skips MPI_File_open.
// ranks: 3
// verdict: deadlock
// suspects: [2]
// says: at waits
// says: at stray
#include <mpi.h>

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
  MPI_File file;
  if (rank != 2 || fixed)
    MPI_File_open(MPI_COMM_WORLD, "skipped_file_open.dat", mode, MPI_INFO_NULL, &file); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_File_close(&file);
  MPI_Finalize();
  return 0;
}
