static long level = 10;

int counter(double amount, const char *name) {
  static int calls = 5;
  int scratch = calls + level;
  return scratch;
}
