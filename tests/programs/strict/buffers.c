/* Buffers used while an operation on them is pending. */
#include "cases.h"

/* Rank 1's half of a case. Each returns whether this is rank 1. */
static int peer_sends(int messages, int count) {
  int cells[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  for (int tag = 0; rank == 1 && tag < messages; tag++) MPI_Send(cells, count, MPI_INT, 0, tag, WORLD);
  return rank == 1;
}

static int peer_receives(int messages) {
  int cells[8];
  for (int tag = 0; rank == 1 && tag < messages; tag++) MPI_Recv(cells, 8, MPI_INT, 0, 0, WORLD, IGNORE);
  return rank == 1;
}

/* Point to point */

// case write_send: 2 buffer-race write_send_start write_send
CASE(write_send) {
  int cells[8] = {0};
  MPI_Request request;
  if (peer_receives(1)) return;
  MPI_Isend(cells, 4, MPI_INT, 1, 0, WORLD, &request); /* @write_send_start */
  cells[mended ? 4 : 3] = 9; /* @write_send */
  MPI_Wait(&request, IGNORE);
}

// case write_recv: 2 buffer-race write_recv_start write_recv
CASE(write_recv) {
  static int cells[8];
  MPI_Request request;
  if (peer_sends(1, 4)) return;
  MPI_Irecv(cells + 1, 4, MPI_INT, 1, 0, WORLD, &request); /* @write_recv_start */
  cells[mended ? 0 : 1] = 9; /* @write_recv */
  MPI_Wait(&request, IGNORE);
}

// case read_recv: 2 buffer-race read_recv_start read_recv
CASE(read_recv) {
  int value = 0;
  MPI_Request request;
  if (peer_sends(1, 1)) return;
  MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request); /* @read_recv_start */
  if (mended) MPI_Wait(&request, IGNORE);
  sink = value; /* @read_recv */
  MPI_Wait(&request, IGNORE);
}

// case read_as_argument: 2 buffer-race read_as_argument_start read_as_argument
CASE(read_as_argument) {
  static int tag, other;
  MPI_Request request;
  if (peer_sends(1, 1)) return;
  if (mended) {
    MPI_Irecv(&other, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, tag & 1, WORLD);
  } else {
    MPI_Irecv(&tag, 1, MPI_INT, 1, 0, WORLD, &request); /* @read_as_argument_start */
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, tag & 1, WORLD); /* @read_as_argument */
  }
  MPI_Wait(&request, IGNORE);
}

// case read_large: 2 buffer-race read_large_start read_large
CASE(read_large) {
  int count = 1 << 18, *cells = calloc(count, sizeof *cells);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Send(cells, count, MPI_INT, 0, 0, WORLD);
  else MPI_Irecv(cells, count, MPI_INT, 1, 0, WORLD, &request); /* @read_large_start */
  if (!mended) sink = cells[count / 2]; /* @read_large */
  MPI_Wait(&request, IGNORE);
  free(cells);
}

// case library_write: 2 buffer-race library_write_start library_write
CASE(library_write) {
  char text[32] = "first";
  MPI_Request request;
  if (rank == 1) { MPI_Recv(text, 32, MPI_CHAR, 0, 0, WORLD, IGNORE); return; }
  MPI_Isend(text, 32, MPI_CHAR, 1, 0, WORLD, &request); /* @library_write_start */
  if (!mended) snprintf(text, sizeof text, "second from %d", rank); /* @library_write */
  MPI_Wait(&request, IGNORE);
}

// case write_strided: 2 buffer-race write_strided_start write_strided
CASE(write_strided) {
  int grid[4][4] = {{0}};
  MPI_Request request;
  if (peer_receives(1)) return;
  MPI_Datatype column = vector_of(4, 4, MPI_INT);
  MPI_Isend(grid, 1, column, 1, 0, WORLD, &request); /* @write_strided_start */
  grid[2][mended ? 1 : 0] = 9; /* @write_strided */
  MPI_Wait(&request, IGNORE);
  MPI_Type_free(&column);
}

// case wrong_wait: 2 buffer-race wrong_wait_start wrong_wait
CASE(wrong_wait) {
  int first = 0, second = 0;
  MPI_Request requests[2];
  if (peer_sends(2, 1)) return;
  MPI_Irecv(&first, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
  MPI_Irecv(&second, 1, MPI_INT, 1, 1, WORLD, &requests[1]); /* @wrong_wait_start */
  MPI_Wait(&requests[mended ? 1 : 0], IGNORE);
  sink = second; /* @wrong_wait */
  wait_all(2, requests);
}

// case freed: 2 buffer-race freed_start freed
CASE(freed) {
  MPI_Request request;
  if (peer_receives(1)) return;
  int *cells = calloc(8, sizeof *cells);
  MPI_Isend(cells, 8, MPI_INT, 1, 0, WORLD, &request); /* @freed_start */
  if (mended) MPI_Wait(&request, IGNORE);
  free(cells); /* @freed */
  MPI_Wait(&request, IGNORE);
}

static void send_local(MPI_Request *request) {
  int cells[8] = {0};
  MPI_Isend(cells, 8, MPI_INT, 1, 0, WORLD, request); /* @scope_start */
  if (mended) MPI_Wait(request, IGNORE);
}

// case scope: 2 buffer-race scope_start
CASE(scope) {
  MPI_Request request;
  if (peer_receives(1)) return;
  send_local(&request);
  MPI_Wait(&request, IGNORE);
}

// case two_receives: 2 buffer-race two_receives_start two_receives
CASE(two_receives) {
  int cells[8];
  MPI_Request request;
  if (peer_sends(2, 4)) return;
  MPI_Irecv(cells, 4, MPI_INT, 1, 0, WORLD, &request); /* @two_receives_start */
  MPI_Recv(cells + (mended ? 4 : 3), 4, MPI_INT, 1, 1, WORLD, IGNORE); /* @two_receives */
  MPI_Wait(&request, IGNORE);
}

// case send_and_receive: 2 buffer-race send_and_receive_start send_and_receive
CASE(send_and_receive) {
  int cells[2] = {0};
  MPI_Request requests[2];
  MPI_Isend(cells, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[0]); /* @send_and_receive_start */
  MPI_Irecv(cells + mended, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[1]); /* @send_and_receive */
  wait_all(2, requests);
}

// case row_and_column: 2 buffer-race row_and_column_start row_and_column
CASE(row_and_column) {
  int grid[5][4];
  MPI_Request requests[2];
  if (peer_sends(2, 4)) return;
  MPI_Datatype column = vector_of(4, 4, MPI_INT);
  MPI_Irecv(&grid[0][2], 1, column, 1, 0, WORLD, &requests[0]); /* @row_and_column_start */
  MPI_Irecv(grid[mended ? 4 : 3], 4, MPI_INT, 1, 1, WORLD, &requests[1]); /* @row_and_column */
  wait_all(2, requests);
  MPI_Type_free(&column);
}

// case persistent: 2 buffer-race persistent
CASE(persistent) {
  int value = 0;
  MPI_Request request;
  if (peer_receives(2)) return;
  MPI_Send_init(&value, 1, MPI_INT, 1, 0, WORLD, &request);
  for (int step = 1; step <= 2; step++) {
    if (mended) value = step;
    MPI_Start(&request);
    if (!mended) value = step; /* @persistent */
    MPI_Wait(&request, IGNORE);
  }
  MPI_Request_free(&request);
}

// case matched: 2 buffer-race matched_start matched
CASE(matched) {
  int cells[4] = {0};
  MPI_Message message;
  MPI_Request request;
  if (peer_sends(1, 4)) return;
  MPI_Mprobe(1, 0, WORLD, &message, IGNORE);
  MPI_Imrecv(cells, 4, MPI_INT, &message, &request); /* @matched_start */
  if (!mended) sink = cells[2]; /* @matched */
  MPI_Wait(&request, IGNORE);
}

#if MPI_VERSION >= 4
// case partitioned: 2 buffer-race partitioned +mpi4
CASE(partitioned) {
  int cells[4] = {0};
  MPI_Request request;
  if (rank == 0) MPI_Psend_init(cells, 2, 2, MPI_INT, 1, 0, WORLD, NO_INFO, &request);
  else MPI_Precv_init(cells, 2, 2, MPI_INT, 0, 0, WORLD, NO_INFO, &request);
  MPI_Start(&request);
  if (rank == 0) {
    MPI_Pready(0, request);
    cells[mended ? 2 : 1] = 9; /* @partitioned */
    MPI_Pready(1, request);
  }
  MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request);
}

// case persistent_collective: 2 buffer-race persistent_collective +mpi4
CASE(persistent_collective) {
  int mine = 1, all = 0;
  MPI_Request request;
  MPI_Allreduce_init(&mine, &all, 1, MPI_INT, MPI_SUM, WORLD, NO_INFO, &request);
  mine = 2;
  MPI_Start(&request);
  if (!mended) mine = 3; /* @persistent_collective */
  MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request);
}
#endif

/* Collectives */

// case ibcast: 2 buffer-race ibcast_start ibcast
CASE(ibcast) {
  int cells[4] = {0};
  MPI_Request request;
  MPI_Ibcast(cells, 4, MPI_INT, 0, WORLD, &request); /* @ibcast_start */
  if (rank == 0 || !mended) sink = cells[1]; /* @ibcast */
  MPI_Wait(&request, IGNORE);
}

// case iallgatherv: 2 buffer-race iallgatherv_start iallgatherv
CASE(iallgatherv) {
  int mine = rank, all[3] = {0}, counts[2] = {1, 1}, places[2] = {0, 2};
  MPI_Request request;
  MPI_Iallgatherv(&mine, 1, MPI_INT, all, counts, places, MPI_INT, WORLD, &request); /* @iallgatherv_start */
  all[mended ? 1 : 2] = 9; /* @iallgatherv */
  MPI_Wait(&request, IGNORE);
}

// case neighbour: 2 buffer-race neighbour_start neighbour
CASE(neighbour) {
  int out = rank, in;
  MPI_Comm couple = make_couple();
  MPI_Request request;
  MPI_Ineighbor_alltoall(&out, 1, MPI_INT, &in, 1, MPI_INT, couple, &request); /* @neighbour_start */
  if (!mended) out = 9; /* @neighbour */
  MPI_Wait(&request, IGNORE);
  MPI_Comm_free(&couple);
}

/* One-sided origins */

// case put_origin: 2 buffer-race put_origin_start put_origin
CASE(put_origin) {
  int value = 1;
  MPI_Win win = make_window(NULL);
  MPI_Win_fence(0, win);
  MPI_Put(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* @put_origin_start */
  if (!mended) value = 2; /* @put_origin */
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
}

// case get_origin: 2 buffer-race get_origin_start get_origin
CASE(get_origin) {
  int value = 1;
  MPI_Win win = make_window(NULL);
  MPI_Win_lock(MPI_LOCK_SHARED, 1 - rank, 0, win);
  MPI_Get(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* @get_origin_start */
  if (mended) MPI_Win_flush_local(1 - rank, win);
  sink = value; /* @get_origin */
  MPI_Win_unlock(1 - rank, win);
  MPI_Win_free(&win);
}

// case two_gets: 2 buffer-race two_gets_start two_gets
CASE(two_gets) {
  int got[2];
  MPI_Win win = make_window(NULL);
  MPI_Group other = group_of(1 - rank, 1 - rank);
  MPI_Win_post(other, 0, win);
  MPI_Win_start(other, 0, win);
  MPI_Get(got, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win); /* @two_gets_start */
  MPI_Get(got + mended, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, win); /* @two_gets */
  MPI_Win_complete(win);
  MPI_Win_wait(win);
  MPI_Group_free(&other);
  MPI_Win_free(&win);
}

// case rget_origin: 2 buffer-race rget_origin_start rget_origin
CASE(rget_origin) {
  int value = 1;
  MPI_Request request;
  MPI_Win win = make_window(NULL);
  MPI_Win_lock_all(0, win);
  MPI_Rget(&value, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win, &request); /* @rget_origin_start */
  if (mended) MPI_Wait(&request, IGNORE);
  sink = value; /* @rget_origin */
  MPI_Wait(&request, IGNORE);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

// case fetch_result: 2 buffer-race fetch_result_start fetch_result
CASE(fetch_result) {
  int one = 1, ticket = 0;
  MPI_Win win = make_window(NULL);
  MPI_Win_lock_all(0, win);
  MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, 0, MPI_SUM, win); /* @fetch_result_start */
  MPI_Win_flush(mended ? 0 : 1, win);
  sink = ticket; /* @fetch_result */
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

/* Files */

// case file_write: 1 buffer-race file_write_start file_write
CASE(file_write) {
  int cells[4] = {0};
  MPI_Request request;
  MPI_File file = open_scratch();
  MPI_File_iwrite_at(file, 0, cells, 4, MPI_INT, &request); /* @file_write_start */
  if (!mended) cells[2] = 9; /* @file_write */
  MPI_Wait(&request, IGNORE);
  MPI_File_close(&file);
}

// case file_split: 1 buffer-race file_split_start file_split
CASE(file_split) {
  int cells[4] = {0};
  MPI_Status status;
  MPI_File file = open_scratch();
  MPI_File_read_all_begin(file, cells, 4, MPI_INT); /* @file_split_start */
  if (!mended) sink = cells[2]; /* @file_split */
  MPI_File_read_all_end(file, cells, &status);
  MPI_File_close(&file);
}
