/* Rank 0 crashes at once, while the others may not have started. */
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  if (atoi(getenv("PMI_RANK")) == 0)
    return *(volatile int *)8; /* @crash */
  pause();
}
