#include <array>
#include <memory>
#include <string>
#include <vector>

struct Base {
  int round = 0;
};

struct Solver : Base {
  std::vector<double> cells;
  std::array<int, 3> counts{};
  std::unique_ptr<Base> twin = std::make_unique<Base>();
  std::string name = "a";

  void advance(const int &amount) {
    cells.push_back(amount); // @advance
    counts[round++ % 3] += amount;
    twin->round += 2;
    name = round == 30 ? "b" : "a";
  }
};

int main() {
  Solver solver;
  solver.cells.assign(2, 0.5);
  for (int i = 0; i < 40; i++)
    solver.advance(i);
}
