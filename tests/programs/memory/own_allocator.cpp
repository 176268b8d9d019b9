// Replaces malloc or, with -DOWN_NEW, only two of the operators, and then overruns a block from malloc.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#ifdef OWN_NEW
void *operator new(size_t size) { return static_cast<char *>(std::malloc(size + 16)) + 16; }
void operator delete(void *block) noexcept { std::free(static_cast<char *>(block) - 16); }
#else
alignas(16) static char pool[1 << 24];
static size_t used;
extern "C" void *malloc(size_t size) noexcept { return pool + (used += size / 16 * 16 + 32) - size / 16 * 16 - 32; }
extern "C" void *calloc(size_t count, size_t size) noexcept { return malloc(count * size); }
extern "C" void *realloc(void *old, size_t size) noexcept { return old ? memmove(malloc(size), old, size) : malloc(size); }
extern "C" void free(void *) noexcept {}
#endif

int main() {
  std::vector<int> numbers(10, 1);
  delete[] new int[4];
  char *text = static_cast<char *>(std::malloc(16));
  text[16] = 0;  // @write
  std::free(text);
  std::printf("sum=%zu\n", numbers.size());
}
