// Both ranks wait in MPI while threads wait in calls that any stop would cut short.
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static char bytes[4 << 20];
static int ends[2], rank;

static void *write_all(void *unused) {
  printf("wrote %zd\n", write(ends[0], bytes, sizeof bytes));
  return NULL;
}

static void *read_late(void *unused) {
  static char copy[sizeof bytes];
  usleep(1500000);
  printf("read %zd\n", recv(ends[1], copy, sizeof copy, MSG_WAITALL));
  MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  return NULL;
}

int main(int argc, char **argv) {
  int level;
  pthread_t writer, reader;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  pthread_create(&writer, NULL, write_all, NULL);
  pthread_create(&reader, NULL, read_late, NULL);
  MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  pthread_join(writer, NULL), pthread_join(reader, NULL);
  return MPI_Finalize();
}
