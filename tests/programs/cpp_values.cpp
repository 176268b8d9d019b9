// Prints `expression => value` for each kind of C++ data, and then stands still at the look marker.
#include <array>
#include <complex>
#include <cstring>
#include <deque>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#define SHOW(e) std::cout << #e " => " << (e) << std::endl
#define TEXT(e, shown) std::cout << #e " => " shown << std::endl
#define KEEP(v) __asm__ volatile("" : : "r"(&v) : "memory")

namespace mesh {
enum class Phase { solid, liquid };
int refinements = 6;
inline namespace v2 { int version = 2; }
struct Shape {
  virtual ~Shape() {}
  int sides = 4;
  static int made;
};
int Shape::made = 2;
struct Square : virtual Shape {
  double edge = 2.5;
  double round() {
    return edge * sides; // @method
  }
};
template <class T> struct Box {
  T held;
};
} // namespace mesh

struct Top { int hidden = 1; };
struct Left : virtual Top { int same = 10; };
struct Right : virtual Top { int hidden = 2, same = 20; };
struct Joined : Left, Right { int own = 3; };
template <class T, unsigned N> struct Tagged : mesh::Shape { T tag = N; };

struct Containers {
  std::vector<int> vector;
  std::string string;
  std::map<int, int> map;
  std::list<int> list;
  std::unordered_map<int, int> table;
  std::deque<int> queue;
};

int main(int argc, char **) {
  using namespace mesh;
  int factor = argc + 2, &alias = factor;
  Phase phase = Phase::liquid;
  Box<Box<short>> boxes{{-4}};
  Square square;
  Shape &base = square;
  std::vector<double> field(1000, 0.25);
  field[999] = -3;
  std::vector<std::vector<int>> rows{{1, 2}, {3}};
  std::vector<bool> bits{true, false, true};
  std::array<int, 3> fixed{7, 8, 9};
  std::string title = "shock tube", essay(40, 'x');
  std::map<int, std::string> names{{3, "left"}, {8, "right"}};
  std::unordered_map<std::string, long double> weights{{"a", 1}, {"b", 2.5}};
  std::set<int> unique{9, 1, 2};
  std::list<int> chain{5, 6, 7};
  std::deque<int> queue(300, 1);
  queue.push_front(4);
  std::pair<int, std::string> couple{1, "one"};
  std::optional<int> something = 12, nothing;
  std::complex<double> wave(1.5, -2);
  std::unique_ptr<Shape> shape(new Square);
  auto shared = std::make_shared<Box<int>>(Box<int>{21});
  auto lambda = [factor](int x) {
    return factor * x; // @in_lambda
  };
  Joined joined;
  Right *right = &joined;
  struct Local : Shape { int near = 8; };
  Shape *tagged = new Tagged<unsigned long, 3>, *local = new Local;
  std::vector<char> raw{1, 0, 3};
  auto *rubbish = (Containers *)std::memset(std::malloc(sizeof(Containers)), 0xab, sizeof(Containers));
  auto *cyclic = new std::list<int>{1, 2, 3};
  **(void ***)cyclic = *(void **)cyclic;

  SHOW(alias); SHOW(refinements); SHOW(mesh::refinements); SHOW(Shape::made); SHOW(boxes.held.held); SHOW(square.sides); SHOW(base.sides);
  SHOW(field[999]); SHOW(field.size()); SHOW(rows[0][1]); SHOW(fixed[2]); SHOW(queue[0]); SHOW(queue[300]); SHOW(weights["b"]);
  SHOW(couple.first); SHOW(*something); SHOW(shape->sides); SHOW(shared->held); SHOW((*shared).held); SHOW(essay.size());
  TEXT(phase, "liquid"); TEXT(phase == Phase::liquid, "true"); TEXT(title, "\"shock tube\""); TEXT(title[1], "'h'"); TEXT(names[8], "\"right\"");
  TEXT(base.edge, "2.5"); TEXT(min(field), "-3"); TEXT(sum(chain), "18"); TEXT(max(unique), "9"); TEXT(sum(queue), "304"); TEXT(wave * 2, "(3, -4)");
  TEXT(title == "shock tube", "true");
  SHOW(joined.hidden); SHOW(joined.Left::same); SHOW(((Right *)&joined)->same); SHOW(((Joined *)right)->own); SHOW(square.made);
  TEXT(right == &joined, "true"); TEXT(tagged->tag, "3"); TEXT(local->near, "8"); TEXT(raw, "\"\\x01\\0\\x03\"");
  SHOW(mesh::version); SHOW(((mesh::Box<int> *)&factor)->held);
  KEEP(version); KEEP(joined); KEEP(right); KEEP(tagged); KEEP(local); KEEP(raw);
  KEEP(factor); KEEP(boxes); KEEP(square); KEEP(field); KEEP(rows); KEEP(fixed); KEEP(couple); KEEP(something); KEEP(shape); KEEP(shared); KEEP(rubbish);
  __asm__ volatile("nop" : : "r"(&wave) : "memory"); // @look
  return square.round() + lambda(2) < 0;
}
