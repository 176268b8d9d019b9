// Variables of every arithmetic type, for C and C++, and a way to print a value with its size.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum colour { RED, GREEN = 5 };
enum slope { DOWN = -3, UP = 3 };
enum mask { LOW = 1, HIGH = 0x80000000u };
struct bits {
  unsigned u5 : 5;
  int s5 : 5;
  unsigned u31 : 31, u32 : 32;
  unsigned long l7 : 7, l32 : 32;
  long sl32 : 32;
  unsigned char c3 : 3;
  bool on : 1;
  enum colour hue : 3;
  double weight;
  struct bits *next;
};

struct bits s = {3, -7, 0x7fffffff, 0xfffffffe, 100, 0xfffffff0, -9, 6, 1, GREEN, 0.5, 0}, *some = &s, *none;
enum colour hue = GREEN;
enum slope tilt = DOWN;
enum mask top = HIGH;
bool yes = 1, no;
char letter = -100;
signed char sc = -128;
unsigned char uc = 200;
short sh = -30000;
unsigned short us = 65535;
int minus = -1, odd = 16777217, zero, row[4] = {10, -20, 30, -40}, *first = row, *last = row + 2;
unsigned u = 5, large = 4000000000u;
long l = -5000000000;
unsigned long ul = 18000000000000000001ul;
long long ll = 9007199254740993;
float f = 0.1f, grid[2][2] = {{1.5f, 2}, {3, -4}};
double d = -2.5;
long double ld = 1.0L / 3;

// A long double holds every value of the other types, and 21 digits tell any two apart.
#define SHOW(expression) printf("%.*Lg %d\n", __LDBL_DECIMAL_DIG__, (long double)(expression), (int)sizeof(expression))

long turns;
void site(int turn) {
  turns += turn;
}
