/* One of each kind of MPI handle. `predefined` has the handles that are listed in the macro PREDEFINED, if it is set. */
#include <mpi.h>

typedef MPI_Comm team;

int main(int argc, char **argv) {
  int rank, data[40] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm world = MPI_COMM_WORLD, self = MPI_COMM_SELF, null = MPI_COMM_NULL, reversed, bridge, freed, stale;
  team half;
  MPI_Comm_split(world, rank % 2, rank, &half); /* @split */
  MPI_Comm_split(world, 0, -rank, &reversed);
  MPI_Comm_set_name(reversed, "backwards");
  MPI_Intercomm_create(half, 0, world, 1 - rank % 2, 5, &bridge);
  MPI_Comm_dup(world, &freed);
  stale = freed;
  MPI_Comm_free(&freed);
  MPI_Datatype plain = MPI_DOUBLE, column, pair, corner, both;
  MPI_Type_vector(3, 2, 10, MPI_INT, &column); /* @vector */
  MPI_Type_contiguous(2, MPI_FLOAT, &pair);
  MPI_Type_create_struct(2, (int[]){1, 4}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){pair, MPI_CHAR}, &both);
  MPI_Type_free(&pair);
  MPI_Type_create_subarray(2, (int[]){4, 4}, (int[]){2, 2}, (int[]){0, 1}, MPI_ORDER_C, MPI_INT, &corner);
  MPI_Type_set_name(corner, "corner");
  MPI_Op sum = MPI_SUM;
  MPI_Request requests[3] = {[2] = MPI_REQUEST_NULL}, idle;
  MPI_Status status;
  MPI_Sendrecv(data, 3, MPI_INT, rank, 9, data + 3, 5, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status); /* @sendrecv */
  MPI_Irecv(data, 4, MPI_INT, MPI_ANY_SOURCE, 7, world, &requests[0]); /* @irecv */
  MPI_Irecv(data + 4, 1, MPI_INT, 0, 8, half, &requests[1]);
  MPI_Send_init(data, 1, MPI_INT, 0, 1, world, &idle);
#ifdef PREDEFINED
  MPI_Datatype types[] = {PREDEFINED};
  MPI_Op operations[] = {OPERATIONS};
#endif
  MPI_Allreduce(MPI_IN_PLACE, data + 8, 2, MPI_INT, MPI_MAX, world); /* @look */
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
  return MPI_Finalize();
}
