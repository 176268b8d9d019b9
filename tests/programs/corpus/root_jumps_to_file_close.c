// Rank 0 writes the header and closes the file, while the others write their parts collectively.
// ranks: 3
// verdict: deadlock
// suspects: [0]
// says: rank 0 called MPI_File_close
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
  MPI_File_open(MPI_COMM_WORLD, "root_jumps_to_file_close.dat", mode, MPI_INFO_NULL, &file);
  if (rank == 0)
    MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  if (rank != 0 || fixed)
    MPI_File_write_at_all(file, rank * sizeof rank, &rank, rank != 0, MPI_INT, MPI_STATUS_IGNORE); /* @waits */
  MPI_File_close(&file); /* @stray */
  MPI_Finalize();
  return 0;
}
