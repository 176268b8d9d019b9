// One MPI_Waitall moves many bytes one at a time, beside a small send that is received only afterwards.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLUMNS = 256, ROWS = 1 << 18, NOTE = 500 };

int main(int argc, char **argv) {
  static MPI_Request requests[2 * COLUMNS + 1];
  int rank, note[NOTE] = {5}, reply[NOTE];
  char *out = calloc(COLUMNS, ROWS), *in = calloc(COLUMNS, ROWS);
  MPI_Datatype column;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Type_vector(ROWS, 1, COLUMNS, MPI_CHAR, &column);
  MPI_Type_commit(&column);
  MPI_Isend(note, NOTE, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[2 * COLUMNS]);
  for (int i = 0; i < COLUMNS; i++)
    MPI_Irecv(in + i, 1, column, 1 - rank, 0, MPI_COMM_WORLD, &requests[i]);
  for (int i = 0; i < COLUMNS; i++)
    MPI_Isend(out + i, 1, column, 1 - rank, 0, MPI_COMM_WORLD, &requests[COLUMNS + i]);
  MPI_Waitall(2 * COLUMNS + 1, requests, MPI_STATUSES_IGNORE);
  MPI_Recv(reply, NOTE, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("reply=%d\n", reply[0]);
  MPI_Type_free(&column);
  return MPI_Finalize();
}
