/* Inlined calls, and arguments that optimised code keeps in odd places. */
#define OPAQUE __attribute__((noipa))

struct pair {
  long whole;
  double part;
};
volatile int sink;
volatile double real_sink;

static inline __attribute__((always_inline)) void record(int amount) {
  sink = amount; /* @record */
}

OPAQUE void outer(int first) {
  sink = 0;
  record(first);     /* @first_call */
  record(first + 1); /* @second_call */
  sink = 9;          /* @after */
}

OPAQUE void in_registers(double real, struct pair pair) {
  real_sink = real * pair.part + pair.whole; /* @in_registers */
}

OPAQUE void forgetful(int constant, int unknown) {
  outer(constant + unknown);
  sink = 1; /* @clobbered */
}

int main(int argc, char **argv) {
  outer(argc);
  in_registers(argc + 0.25, (struct pair){3, 0.5});
  forgetful(77, sink);
  return 0;
}
