/* Instructions that do not depend on the compiler. */
__attribute__((naked)) void leaf(void) { asm("mov $7, %edx; ret"); }

int main(void) {
  asm("mov $3, %eax; pxor %xmm1, %xmm1; cvtsi2sd %eax, %xmm1");
  asm("inc %eax; call leaf; nop; xor %edx, %edx"); /* @first */
  return 0;
}
