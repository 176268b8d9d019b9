/* The debug information describes a predicate as an array of bits. */
#include <arm_sve.h>

int main(void) {
  svbool_t mask = svwhilelt_b64(0, 2);
  return svcntp_b64(mask, mask) != 2; /* @count */
}
