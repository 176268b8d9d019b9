// argv[1] picks how it dies.
#include <cassert>
#include <string>
#include <thread>

int zero;

// Where the division gives 0 and raises nothing, its result is used as an address.
#define CRASHING(quotient) *(volatile int *)(long)(quotient)

int divide(int numerator) {
  return CRASHING(numerator / zero); // @divide
}

int recurse(int depth) { return recurse(depth + 1) + 1; }

int main(int, char **argv) {
  std::string mode = argv[1];
  assert(mode != "assert"); // @assert
  if (mode == "throw")
    throw 1; // @throw
  if (mode == "wild")
    ((void (*)())16)(); // @wild
  if (mode == "overflow")
    recurse(0);
  std::thread(divide, 7).join();
}
