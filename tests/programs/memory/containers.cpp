// A correct program that mostly allocates: trees, hash tables, strings, lists and shared pointers.
// Usage: containers ROUNDS.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Cell {
  std::vector<int> neighbours;
  std::string label;
  double volume;
};

static unsigned long next(unsigned long &seed) { return (seed = seed * 6364136223846793005ul + 1442695040888963407ul) >> 33; }

static double refine(unsigned long &seed, int cells) {
  std::unordered_map<long, std::shared_ptr<Cell>> mesh;
  std::map<std::string, double> regions;
  std::list<long> front;
  for (long id = 0; id < cells; id++) {
    auto cell = std::make_shared<Cell>();
    for (int side = 4 + next(seed) % 9; side > 0; side--) cell->neighbours.push_back(next(seed) % cells);
    cell->label = "a region of the mesh, number " + std::to_string(next(seed) % 1000);
    cell->volume = next(seed) % 100;
    mesh[id] = cell;
    front.push_back(id);
  }
  for (; !front.empty(); front.pop_front()) {
    const Cell &cell = *mesh[front.front()];
    std::vector<double> volumes;
    for (int other : cell.neighbours) volumes.push_back(mesh[other]->volume);
    for (double volume : volumes) regions[cell.label] += volume;
  }
  double total = 0;
  for (const auto &region : regions) total += region.second;
  return total;
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  unsigned long seed = rank;
  double total = 0;
  for (int round = atoi(argv[1]); round > 0; round--) {
    total += refine(seed, 100000);
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("total=%.0f\n", total);
  MPI_Finalize();
}
