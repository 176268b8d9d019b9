/* Gives MPI the graph of a traced run, so that it may renumber the ranks to suit the machine:
     hpd profile hpd-trace --topology graph.txt
     mpiexec -n N target/examples/topology graph.txt
   A real program would use `placed` wherever it used MPI_COMM_WORLD. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct side {
  int degree, *ranks, *weights;
};

static void fail(const char *why) {
  fprintf(stderr, "%s\n", why);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void read_numbers(FILE *file, int *numbers, int count) {
  for (int index = 0; index < count; index++)
    if (fscanf(file, "%d", &numbers[index]) != 1)
      fail("the file ends too soon");
}

static void read_side(FILE *file, struct side *side, int size) {
  read_numbers(file, &side->degree, 1);
  if (side->degree < 0 || side->degree > size)
    fail("a degree is out of range");
  read_numbers(file, side->ranks, side->degree);
  read_numbers(file, side->weights, side->degree);
}

int main(int argc, char **argv) {
  int rank, size, traced_size, new_rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (!file || fscanf(file, "# hpd topology 1: %d%*[^\n]", &traced_size) != 1 || traced_size != size)
    fail("give a file from hpd profile --topology, of as many ranks as this job has");

  int *space = malloc(4 * size * sizeof *space);
  struct side in = {0, space, space + size}, out = {0, space + 2 * size, space + 3 * size};
  for (int line = 0; line <= rank; line++) {
    read_side(file, &in, size);
    read_side(file, &out, size);
  }
  fclose(file);

  MPI_Comm placed;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in.degree, in.ranks, in.weights, out.degree, out.ranks, out.weights,
                                 MPI_INFO_NULL, 1, &placed);
  MPI_Comm_rank(placed, &new_rank);
  printf("rank %d has %d sources and %d destinations, and becomes rank %d\n", rank, in.degree, out.degree, new_rank);
  MPI_Comm_free(&placed);
  free(space);
  return MPI_Finalize();
}
