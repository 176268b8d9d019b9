#include <mpi.h>

#include <cstdio>
#include <random>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  std::random_device device;
  std::printf("%u %u\n", device(), device());
  MPI_Finalize();
}
