// Every rank walks off the end of a list.
// ranks: 4
// verdict: crash
// says: at fails
// says: at caller
#include <mpi.h>
#include <stddef.h>

struct patch {
  int cells;
  struct patch *next;
};

int count_cells(struct patch *patch, int patches) {
  int cells = 0;
  for (int i = 0; i < patches; i++, patch = patch->next)
    cells += patch->cells; /* @fails */
  return cells;
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  struct patch fine = {64 + rank, NULL}, coarse = {16, &fine};
  int cells = count_cells(&coarse, fixed ? 2 : 3); /* @caller */
  MPI_Allreduce(MPI_IN_PLACE, &cells, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
