/* A frame with locals that all processes share, that some do, and that none do. No MPI, so thousands fit. */
#include <stdlib.h>

struct cell {
  double mass;
  int owner;
};

int main(void) {
  int rank = atoi(getenv("PMI_RANK")), group = rank / 1024;
  double field[1000] = {0.5, 1.5};
  struct cell first = {2.5, group};
  for (volatile long lap = 0;; lap++)
    field[999] += first.mass; /* @lap */
}
