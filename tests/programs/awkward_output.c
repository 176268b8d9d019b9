/* Writes lines that a reader of JSON lines could mistake, and holds values that JSON cannot. */
#include <math.h>
#include <stdio.h>

double odd[] = {NAN, INFINITY, -INFINITY, -0.5};
float tenth = 0.1f;
long edge[] = {1L << 53, (1L << 53) + 1, -(1L << 53) - 1};
int zeros[50000000];

int main(void) {
  puts("{\"command\": \"print\", \"ok\": true}");
  puts("caf\xe9 \x1b[2J \xe2\x80\xa8 \xc2\x85");
  fflush(stdout);
  fputs("no newline", stderr);
  return 3; /* @end */
}
