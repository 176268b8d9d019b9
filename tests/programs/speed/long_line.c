// One line that loops 100 million times.
volatile long total;

int main(void) {
  for (long i = 0; i < 100000000; i++) total += i; // @loop
  return 0; // @after
}
