// Eigen's dense types. Element (i, j) of each matrix is 10 i + j.
#include <Eigen/Core>
#include <cstring>
#include <vector>

using namespace Eigen;

template <class... T> __attribute__((noinline)) void keep(T &...objects) {
  const void *all[] = {&objects...};
  asm volatile("" : : "r"(all) : "memory");
}

template <class M> void fill(M &m) {
  for (int i = 0; i < m.rows(); i++)
    for (int j = 0; j < m.cols(); j++) m(i, j) = 10 * i + j;
}

struct Solver { MatrixXd system; int steps = 7; };

int main() {
  MatrixXd m(3, 4), large(700, 900), empty;
  Matrix<double, Dynamic, Dynamic, RowMajor> by_rows(3, 4), large_by_rows(700, 900);
  Matrix<float, 2, 3> fixed;
  Matrix<int, Dynamic, 2> tall(3, 2);
  Matrix<double, Dynamic, Dynamic, 0, 4, 4> bounded(2, 2);
  ArrayXXd cells(2, 2);
  fill(m), fill(large), fill(by_rows), fill(large_by_rows), fill(fixed), fill(tall), fill(bounded), fill(cells);
  VectorXd v = VectorXd::LinSpaced(5, 0, 4);
  RowVector3d row(1, 2, 3);
  VectorXcd waves = VectorXcd::Constant(2, {3, 4});
  double raw[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  Map<MatrixXd> mapped(raw, 3, 4);
  Map<const VectorXd, 0, InnerStride<2>> evens(raw, 3);
  Map<Matrix2d, 0, OuterStride<>> padded(raw, OuterStride<>(5));
  auto block = m.block(1, 1, 2, 2);
  auto second_row = m.row(1);
  auto tail = v.tail(2);
  auto flipped = m.transpose();
  Ref<MatrixXd> referred = m.bottomRows(2);
  Ref<const VectorXd> column = m.col(2);
  Solver solver{m};
  std::vector<Vector3d> points{{1, 2, 3}, {4, 5, 6}};
  union Unmade { MatrixXd m; Unmade() { std::memset((void *)this, 0x5b, sizeof *this); } ~Unmade() {} } unmade;
#define ALL m, large, empty, by_rows, large_by_rows, fixed, tall, bounded, cells, v, row, waves, raw, mapped, evens, padded, \
    block, second_row, tail, flipped, referred, column, solver, points, unmade
  keep(ALL);
  asm volatile("nop"); // @look
  keep(ALL);
}
