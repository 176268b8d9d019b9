// One rank is late for each kind of collective call on a file.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int rank;

static void late(int who) {
  if (rank == who)
    usleep(700000);
}

// Where this rank's word of a round goes.
static MPI_Offset place(int round) { return (2 * round + rank) * sizeof(int); }

int main(int argc, char **argv) {
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  int owner = getpid(), words[3];
  char name[64];
  MPI_File file;
  MPI_Info hints;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&owner, 1, MPI_INT, 0, MPI_COMM_WORLD);
  snprintf(name, sizeof name, "slow_files.%d.dat", owner);

  late(0);
  const int error = MPI_File_open(MPI_COMM_WORLD, "no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  printf("failed=%d\n", error != MPI_SUCCESS);

  // The standard wants the same call on each rank, but the libraries do not.
  MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file);
  MPI_File_seek(file, place(0), MPI_SEEK_SET);
  late(1);
  if (rank == 0)
    MPI_File_write_all(file, &(int){10}, 1, MPI_INT, MPI_STATUS_IGNORE);
  else
    MPI_File_write_at_all(file, place(0), &(int){11}, 1, MPI_INT, MPI_STATUS_IGNORE);

  const int split = 20 + rank, nonblocking = 30 + rank;
  late(0);
  MPI_File_write_at_all_begin(file, place(1), &split, 1, MPI_INT);
  MPI_File_write_at_all_end(file, &split, MPI_STATUS_IGNORE);

  late(1);
  MPI_File_iwrite_at_all(file, place(2), &nonblocking, 1, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int round = 0; round < 3; round++)
    MPI_File_read_at_all(file, place(round), &words[round], 1, MPI_INT, MPI_STATUS_IGNORE);
  printf("read %d %d %d\n", words[0], words[1], words[2]);
  MPI_File_close(&file);
  MPI_Barrier(MPI_COMM_WORLD);

  // Without collective buffering rank 0 may be a call ahead, and stand in MPI_File_close.
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "collective_buffering", "false");
  MPI_Info_set(hints, "romio_cb_write", "disable");
  MPI_Info_set(hints, "romio_cb_read", "disable");
  MPI_File_open(MPI_COMM_WORLD, name, mode, hints, &file);
  late(1);
  MPI_File_write_at_all(file, place(0), &split, 1, MPI_INT, MPI_STATUS_IGNORE);
  late(1);
  MPI_File_read_at_all(file, place(0), &words[0], 1, MPI_INT, MPI_STATUS_IGNORE);
  printf("read %d unbuffered\n", words[0]);
  MPI_File_close(&file);
  MPI_Info_free(&hints);
  return MPI_Finalize();
}
