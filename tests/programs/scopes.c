/* One name in many scopes; see scopes_other.c too. */
#include <stdlib.h>

static int level = 1;
int counter(double, const char *);

int nested(void) {
  int level = 3, mine = atoi(getenv("PMI_RANK"));
  return level + mine; /* @inner */
}

int main(void) {
  int level = 2;
  {
    int depth = 7;
    nested(); /* @outer */
  }
  return counter(level, "");
}
