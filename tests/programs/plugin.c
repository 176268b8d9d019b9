/* A library with a constructor, a global and a thread-local. */
int shared_count = 40;
__thread int per_thread;

__attribute__((constructor)) void on_load(void) { per_thread = 3; }

int plugged(int round) { return shared_count + round; }

int peek(int *place) { return *place; }
