// Classes of a program's own, for views, outlines and pointers to members.
#include <map>
#include <string>
#include <vector>

namespace mesh {
template <class T> struct Field {
  int rows = 2, columns = 3;
  std::vector<T> cells{0, 1, 2, 10, 11, 12};
  int height() const { return rows; }
};
} // namespace mesh

struct Point { double x, y; };
struct Shape { virtual double area() const { return 0; } int corners() const { return 4; } };
struct Grid : Shape {
  long rows = 2, columns = 3;
  double *cells = new double[6]{0, 1, 2, 10, 11, 12};
  double operator()(int row, int column) const { return -1; }
  int operator-() const { return 42; }
};
struct Money { long cents = 250; };
struct Link { Link *next; int value; };
struct Large {
  int before = 1;
  double first[20000];
  int between = 2;
  std::vector<int> second = std::vector<int>(20000);
  double matrix[300][7];
  struct { Point origin{3, 4}; int level = 5; } inner;
  int after = 6;
};

int main() {
  mesh::Field<double> field;
  mesh::Field<int> counts;
  Grid grid;
  Shape &shape = grid;
  std::vector<Grid> grids(2);
  Money price;
  Link loop{&loop, 1}, links[20];
  for (int i = 0; i < 20; i++) links[i] = {&links[(i + 1) % 20], i};
  Point corner{4, 6}, *where = &corner;
  double Point::*ordinate = &Point::y, Point::*unset = nullptr;
  double (Shape::*measure)() const = &Shape::area;
  int (Shape::*counter)() const = &Shape::corners;
  std::map<std::string, std::vector<int>> table;
  static Large large;
  for (int i = 0; i < 20000; i++) large.first[i] = large.second[i] = i;
  for (int i = 0; i < 2100; i++) large.matrix[i / 7][i % 7] = i;
  int identity[6][6] = {};
  for (int i = 0; i < 6; i++) identity[i][i] = 1;
  int small[2][2] = {{1, 2}, {3, 4}};
  return field.height() + grid(0, 0) + -grid - 43; // @look
}
