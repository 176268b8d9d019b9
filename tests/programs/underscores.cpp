// Names that look like those which compilers invent.
struct {
  int __a, _vptr_count;
  union {
    int __b;
  };
} plain = {1, 2, {3}};
int level = 4;

struct Outer {
  int __level = 5;
  struct {
    int __c = 6;
  } inner;
  int method() {
    int x = 7, __y = 8;
    auto lambda = [x, __y, this] {
      return x + __y + __level; // @inside
    };
    return lambda(); // @method
  }
};

int main() { return Outer().method() + plain.__a; }
