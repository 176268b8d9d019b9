/* Writes over its own return address, as a buffer overflow does. */
#include <unistd.h>

static void wipe(void) {
  void **frame = __builtin_frame_address(0);
  frame[0] = frame[1] = 0;
  _exit(0); /* @wiped */
}

int main(void) { wipe(); }
