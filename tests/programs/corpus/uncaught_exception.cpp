// Rank 1 looks up a setting that only rank 0 has, and nothing catches the exception.
// ranks: 2
// verdict: crash
// says: at fails
// says: at caller
#include <mpi.h>
#include <map>
#include <string>

int setting(const std::map<std::string, int> &settings, const std::string &name) {
  return settings.at(name); /* @fails */
}

int main(int argc, char **argv) {
  const int fixed = argc > 1;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::map<std::string, int> settings;
  if (rank == 0 || fixed)
    settings["steps"] = 100;
  int steps = setting(settings, "steps"); /* @caller */
  MPI_Allreduce(MPI_IN_PLACE, &steps, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
