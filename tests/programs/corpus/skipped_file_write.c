// Rank 2 has nothing to write, and skips the collective write.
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
  MPI_File_open(MPI_COMM_WORLD, "skipped_file_write.dat", mode, MPI_INFO_NULL, &file);
  if (rank != 2 || fixed)
    MPI_File_write_at_all(file, rank * sizeof rank, &rank, rank != 2, MPI_INT, MPI_STATUS_IGNORE); /* @waits */
  MPI_Barrier(MPI_COMM_WORLD); /* @stray */
  MPI_File_close(&file);
  MPI_Finalize();
  return 0;
}
