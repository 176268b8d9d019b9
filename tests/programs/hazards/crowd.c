/* Threads that pass one place as fast as they can. */
#include "forbid_mmap.h"
#include "rounds.h"

long visits, padding[8];

void visit(void) { __atomic_add_fetch(&visits, 1, __ATOMIC_SEQ_CST); /* @add */ }

static void round_of_work(void) { visit(); }

int main(int argc, char **argv) {
  if (argc > 2)
    forbid_mmap();
  long done = run_rounds(argv[1]);
  printf("visits=%ld %s\n", visits, done == visits ? "consistent" : "damaged");
}
