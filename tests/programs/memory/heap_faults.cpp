// Heap faults in C++, without MPI. Usage: heap_faults CASE.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <vector>

struct alignas(256) Wide {
  double lanes[32];
};

static volatile double sink;
static std::string *kept;

static void lose() {
  for (int i = 0; i < 10; i++) sink = (new std::vector<double>(100))->size();  // @lose
}

int main(int, char **argv) {
  const std::string fault = argv[1];
  std::vector<double> cells(100);  // @vector
  double *first = cells.data();
  if (fault == "index") cells[100] = 1;                     // @index
  if (fault == "grown") cells.resize(1000), sink = *first;  // @grown
  if (fault == "free") std::free(new double[4]);            // @free
  if (fault == "delete") delete new double[4];              // @delete
  if (fault == "malloc") delete static_cast<int *>(std::malloc(4));  // @malloc
  if (fault == "objects") delete (kept = new std::string[3]);       // @objects
  if (fault == "leak") lose();
  if (fault == "erased") {
    std::map<int, double> weights;
    double &weight = weights[1];  // @insert
    weights.erase(1);             // @erase
    weight = 2;                   // @erased
  }
  auto wide = std::make_unique<Wide[]>(3);
  try {
    sink = *new char[1ul << 50];
  } catch (const std::bad_alloc &) {
    std::printf("aligned=%d null=%d\n", reinterpret_cast<size_t>(wide.get()) % 256 == 0, !new (std::nothrow) char[1ul << 50]);
  }
}
