/* Its text, its output, a symbol and a file's name all hold markup: </code><img src=x onerror="window.ran=1"> */
#include <stdio.h>

#define MARKUP "<img src=x onerror=\"window.ran=1\"><script>window.ran=1</script>"

#ifdef __aarch64__
#define CALL "str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -16; blr x0; ldr x30, [sp], 16;"
#else
#define CALL "push %rax; .cfi_adjust_cfa_offset 8; call *%rdi; pop %rax; .cfi_adjust_cfa_offset -8;"
#endif

void call_back(void (*)(void)) __asm__("\"<img src=x onerror=window.ran=1>\"");
__asm__(".text; .type \"<img src=x onerror=window.ran=1>\", @function; \"<img src=x onerror=window.ran=1>\":"
        ".cfi_startproc;" CALL "ret;"
        ".cfi_endproc; .size \"<img src=x onerror=window.ran=1>\", . - \"<img src=x onerror=window.ran=1>\"");

static void speak(void) {
  const char *text = MARKUP;
  printf("%s \033[2J\n", text);
  fflush(stdout); /* @flush */
  return;         /* @spoken */
}

int main(void) {
  call_back(speak);
  return 0;
}
