/* Its text, its output, a symbol and a file's name all hold markup: </code><img src=x onerror="window.ran=1"> */
#include <stdio.h>

#define MARKUP "<img src=x onerror=\"window.ran=1\"><script>window.ran=1</script>"

void call_back(void (*)(void)) __asm__("\"<img src=x onerror=window.ran=1>\"");
__asm__(".text; .type \"<img src=x onerror=window.ran=1>\", @function; \"<img src=x onerror=window.ran=1>\":"
        ".cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; call *%rdi; pop %rax; .cfi_adjust_cfa_offset -8; ret;"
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
