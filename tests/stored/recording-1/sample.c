/* Uses every kind of record that a recording has, and prints all that differs from run to run. */
#include <mpi.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static void collect(void) {
  int word, words[2], flag = 0, index, polls = 0;
  char line[80] = "";
  MPI_Request request, requests[2];
  MPI_Status status;
  printf("read %s", fgets(line, sizeof line, stdin));
  for (int i = 0; i < 20; i++) {
    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    printf("%d:%d%c", status.MPI_SOURCE, word, i % 5 == 4 ? '\n' : ' ');
  }
  for (; !flag; polls++) MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, &status);
  printf("probed %d after %d polls\n", status.MPI_SOURCE, polls);
  for (int i = 0; i < 2; i++) MPI_Irecv(&words[i], 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[i]);
  MPI_Waitany(2, requests, &index, &status);
  for (polls = flag = 0; !flag; polls++) MPI_Test(&requests[!index], &flag, MPI_STATUS_IGNORE);
  printf("first %d from %d, then %d after %d polls\n", index, status.MPI_SOURCE, words[!index], polls);
  MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &flag);
  double clock = MPI_Wtime();
  printf("cancelled %d at %ld, %.9f\n", flag, (long)time(NULL), clock);
}

int main(int argc, char **argv) {
  int rank, sum;
  unsigned short drawn;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; rank > 0 && i <= 10; i++) {
    getrandom(&drawn, sizeof drawn, 0);
    int word = drawn;
    usleep(word % 5000);
    MPI_Send(&word, 1, MPI_INT, 0, i == 10, MPI_COMM_WORLD);
  }
  if (rank == 0) collect();
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("sum %d\n", sum);
  MPI_Finalize();
  return 0;
}
