// Buffers are detached before their messages are received, and ranks poll for messages that come late or never.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int rank;
static char message[1 << 20], buffer[sizeof message + MPI_BSEND_OVERHEAD];

static void late(int who) {
  if (rank == who)
    usleep(700000);
}

static void send_and_detach(int count) {
  void *address;
  int size;
  MPI_Buffer_attach(buffer, sizeof buffer);
  MPI_Bsend(message, count, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
  MPI_Buffer_detach(&address, &size);
}

static void receive(void) {
  int count;
  MPI_Status status;
  MPI_Recv(message, sizeof message, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_CHAR, &count);
  printf("received %d\n", count);
}

int main(int argc, char **argv) {
  int done = 0, word = 42;
  MPI_Request request;
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  late(1);
  rank == 0 ? send_and_detach(sizeof message) : receive();

  // A small message leaves the buffer before its receive is posted.
  if (rank == 0)
    send_and_detach(4);
  late(0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1)
    receive();

  // Rank 1 gives up on a receive, and then on a probe.
  if (rank == 1) {
    MPI_Irecv(&word, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
    for (double end = MPI_Wtime() + 0.7; !done && MPI_Wtime() < end;)
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &done);
    printf("cancelled=%d\n", done);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    for (int i = 0; i < 14; i++, usleep(50000))
      MPI_Iprobe(0, 1, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
    printf("found=%d\n", done);
  }
  MPI_Barrier(MPI_COMM_WORLD);

  // Rank 0 tests once, and computes before it asks for the answer.
  if (rank == 0) {
    MPI_Irecv(&word, 1, MPI_INT, 1, 3, MPI_COMM_WORLD, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    for (double end = MPI_Wtime() + 0.7; MPI_Wtime() < end;)
      for (volatile int i = 0; i < 1000000; i++) {
      }
    MPI_Send(NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    printf("done=%d, then %d\n", done, word);
  } else {
    MPI_Recv(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&(int){43}, 1, MPI_INT, 0, 3, MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
