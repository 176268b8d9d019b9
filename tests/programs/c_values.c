/* Prints `expression => value` for each kind of C data, and then stands still at the look marker. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define WHOLE(e) printf(#e " => %lld\n", (long long)(e))
#define REAL(e) printf(#e " => %.17g\n", (double)(e))
#define TEXT(e, shown) puts(#e " => " shown)
#define KEEP(v) __asm__ volatile("" : : "r"(&v) : "memory")

enum phase { SOLID, LIQUID = -2 };
typedef struct cell {
  int id;
  unsigned flags : 3;
  int offset : 5;
  double centre[3];
  enum phase phase;
  struct cell *next;
} cell;

__thread int per_thread = 11;
int many[100000] = {[42] = 7};
const char *greeting = "hello", *odd = "a\"\n\x1b\xff";
char names[2][4] = {"ab", "c"}, word[6] = "word";
unsigned char bytes[] = "hi";
int identity(int x) { return x; }
int (*callback)(int) = identity;

int main(int argc, char **argv) {
  static short kept = -3;
  int n = argc + 4, grid[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}};
  cell tail = {2, 1, 3}, head = {1, 5, -7, {0.5, 1.5, 2.5}, LIQUID, &tail};
  struct { char tag; union { float real; uint32_t bits; }; } mixed = {'q', {1.5f}};
  double *heap = malloc(n * sizeof *heap), variable[n][n - 3];
  long double third = 1.0L / 3;
  double complex wave = 1.5 - 2 * I;
  unsigned __int128 vast = (unsigned __int128)1 << 127;
  uint64_t largest = UINT64_MAX;
  int8_t tiny = -5;
  bool truth = argc;
  for (int i = 0; i < n; i++)
    heap[i] = 1 << i, variable[i][0] = i, variable[i][1] = -i;

  WHOLE(n); WHOLE(kept); WHOLE(tiny); WHOLE(per_thread); WHOLE(grid[2][1]); WHOLE(*grid[1]); WHOLE(many[42]);
  WHOLE(head.flags); WHOLE(head.offset); WHOLE(head.next->id); WHOLE(mixed.bits); WHOLE(sizeof(cell)); WHOLE(sizeof grid[0]);
  WHOLE(n / 2 - -7 % 3); WHOLE(tiny < 1u); WHOLE(~n & 0xf0 | 1 << 2); WHOLE((unsigned char)-n); WHOLE(&grid[2][0] - &grid[0][1]);
  WHOLE(n > 4 && !tail.next ? 'a' + 1 : 2); WHOLE(((cell *)head.next)->offset); WHOLE(head.phase == LIQUID); WHOLE(sizeof variable);
  REAL(((double (*)[2])heap)[1][1]); WHOLE((uint8_t)-1);
  REAL(*(heap + 4)); REAL(variable[3][1]); REAL(mixed.real / 4); REAL(head.centre[1] / 7); REAL((int)head.centre[2]);
  TEXT(third, "0.33333333333333333334"); TEXT(wave, "1.5 - 2i"); TEXT(wave * wave, "-1.75 - 6i"); TEXT(truth, "true");
  TEXT(vast, "170141183460469231731687303715884105728"); TEXT(largest, "18446744073709551615"); TEXT(head.phase, "LIQUID");
  TEXT(mixed.tag, "'q'"); TEXT(greeting, "\"hello\""); TEXT(sum(heap[1:3]), "14"); TEXT(max(grid), "12"); TEXT(min(variable), "-4");
  fflush(stdout);
  KEEP(grid); KEEP(head); KEEP(mixed); KEEP(heap); KEEP(variable); KEEP(kept); KEEP(greeting); KEEP(per_thread); KEEP(many);
  __asm__ volatile("nop" : : "r"(n) : "memory"); /* @look */
  return callback(0);
}
