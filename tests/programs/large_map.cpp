// A map with more entries than hpd follows.
#include <map>

std::map<int, int> doubled;

int main() {
  for (int key = 0; key < 1100000; key++)
    doubled.emplace_hint(doubled.end(), key, 2 * key);
  return 0; // @filled
}
