// Kokkos views in each layout. Element (i, j, k) of each is 100 i + 10 j + k.
#include <Kokkos_Core.hpp>

using namespace Kokkos;

template <class... T> __attribute__((noinline)) void keep(T &...objects) {
  const void *all[] = {&objects...};
  asm volatile("" : : "r"(all) : "memory");
}

template <class V> void fill(V &view) {
  for (size_t i = 0; i < view.extent(0); i++)
    for (size_t j = 0; j < view.extent(1); j++)
      for (size_t k = 0; k < view.extent(2); k++) view.access(i, j, k) = 100 * i + 10 * j + k;
}

int main(int argc, char **argv) {
  ScopeGuard guard(argc, argv);
  View<double *> line("line", 4), unallocated;
  View<double ***, LayoutRight> right("right", 2, 3, 4);
  View<float **[4], LayoutLeft> left("left", 2, 3);
  View<int[2][3]> fixed("fixed");
  View<double **, LayoutLeft> tall("tall", 5, 2);
  View<double **, LayoutRight> broad("broad", 2, 5);
  View<double> scalar("scalar");
  fill(line), fill(right), fill(left), fill(fixed), fill(tall), fill(broad);
  scalar() = 2.5;
  View<complex<double> *> waves("waves", 1);
  waves(0) = complex<double>(3, 4);
  auto plane = subview(right, Kokkos::ALL, 1, make_pair(1, 3));
  auto rows = subview(tall, make_pair(1, 3), Kokkos::ALL);
  auto columns = subview(broad, Kokkos::ALL, make_pair(1, 3));
  View<const double *, MemoryTraits<Atomic>> atomic = line;
#define EACH line, unallocated, right, left, fixed, scalar, plane, rows, columns, atomic, waves
  keep(EACH);
  asm volatile("nop"); // @look
  keep(EACH);
}
