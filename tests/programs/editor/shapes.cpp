// One variable of each kind that opens in an editor. No MPI.
#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

struct Point {
  int x, y;
};
struct Base {
  int shade = 1, kept = 2;
  virtual ~Base() {}
};
struct Derived : Base {
  int shade = 3;
};
struct Link {
  int value;
  Link *next;
};

int calls;
int counted(int n) { return calls += n; }

int inner(int step) {
  int q = step * 2;
  return q; // @inner
}

int main() {
  int rank = atoi(getenv("PMI_RANK"));
  Point same{1, 2}, own{rank % 2, 7};
  std::vector<int> many(100000);
  for (size_t i = 0; i < many.size(); i++)
    many[i] = 3 * i;
  double matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
  std::map<std::string, Point> places{{"home", {3, 4}}, {"work", {5, 6}}};
  std::list<int> chain{8, 9};
  auto owned = std::make_unique<Point>(Point{10, 11});
  std::optional<Point> maybe = Point{12, 13};
  std::tuple<int, double> both{14, 1.5};
  std::string text = "<b>hello</b>";
  Derived derived;
  Base *base = &derived;
  Link loop{15, &loop};
  int *none = nullptr, *first = &same.x;
  same.y += inner(21); // @ready
  own.y += 1;          // @after
  try {
    throw std::runtime_error("on purpose"); // @throw
  } catch (const std::exception &) {
  }
  printf("%d %d %d %d %g %d\n", same.x, own.x, many[70000], places["work"].y, matrix[1][2], calls);
  return rank == 1 ? 3 : 0;
}
