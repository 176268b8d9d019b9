/* Instructions that do not depend on the compiler. */
asm(".globl leaf; .type leaf, %function; leaf: mov w10, #7; ret; .size leaf, . - leaf");

int main(void) {
  asm("mov x9, #3; scvtf d1, x9; cmp x9, #3");
  asm("add x9, x9, #1; bl leaf; nop; adrp x10, leaf" : : : "x30"); /* @first */
  return 0;
}
