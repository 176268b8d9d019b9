/* No MPI. Each process runs 20 laps, waits for the file "go" if asked to, and says so many lines. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int rank, laps;
double cells[100];

void lap(void) { laps++; /* @lap */ }

int main(int argc, char **argv) {
  rank = atoi(getenv("PMI_RANK"));
  cells[7] = rank; /* @start */
  while (laps < 20)
    lap();
  while (argc > 1 && access("go", F_OK)) /* @lapped */
    usleep(10000);
  for (int line = 0; line < (argc > 1 ? atoi(argv[1]) : 1); line++)
    printf("line %d\n", line);
  fflush(stdout);
  return 0; /* @said */
}

int twice(int n) { return 2 * n; }
