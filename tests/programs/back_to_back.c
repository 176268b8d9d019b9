/* Each line's last instruction is the call or the write, so the pc is then on the next line. */
int level;
void first(void) {}
void other(void) {}

int main(void) {
  first();
  other();   /* @second */
  level = 1; /* @write */
  other();   /* @third */
  return 0;  /* @end */
}
