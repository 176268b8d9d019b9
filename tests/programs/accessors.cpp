// Accessors that an optimised build has no code for.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

class Grid {
  int rows_, columns_;
  std::vector<double> cells_;
  int index(int row, int column) const { return row * columns_ + column; }

public:
  Grid(int rows, int columns) : rows_(rows), columns_(columns), cells_(rows * columns) {}
  double &operator()(int row, int column) { return cells_[index(row, column)]; }
  int rows() const { return rows_; }
  double half() const {
    return static_cast<double>(rows_) / 2; // A comment; with } in it.
  }
  double total() const {
    double sum = 0;
    for (double cell : cells_)
      sum += cell;
    return sum;
  }
};

struct Vector {
  double x, y;
  double norm() const { return std::sqrt(x * x + y * y); }
};

static inline int truncated(double x) { return x; }

__attribute__((noinline)) void look(Grid &grid, Vector &v) {
  std::printf("%g %d %g %g %g\n", grid(1, 2), grid.rows(), grid.half(), grid.total(), v.norm()); // @look
  std::printf("%d %p %p\n", truncated(v.x), &grid, &v);
}

__attribute__((noinline)) static int area(int unused, int width, int height) {
  std::printf("%d by %d\n", width, height);
  return width * height;
}

int main(int argc, char **) {
  Grid grid(argc + 2, 4);
  Vector v{3.0 * argc, 4};
  grid(1, 2) = 12;
  look(grid, v);
  return area(0, argc, argc + 1) + area(0, argc + 2, argc) < 0;
}
