#include <stdio.h>

int main(void) {
  int status = 0;
  printf("status? ");
  scanf("%d", &status);
  return status;
}
