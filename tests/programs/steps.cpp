// Exceptions, virtual calls, overloads and results in C++.
#include <string>
#include <vector>

struct First {
  virtual ~First() {}
};
struct Second {
  virtual int value() = 0;
};
struct Both : First, Second {
  int value() override {
    return 5; // @value
  }
};
struct Pair {
  long whole;
  double part;
};

void fail() { throw 1; }
void recover() {
  try {
    fail();
  } catch (int) {
  }
}
template <class T> T scaled(T x) { return x * 2; }
char scaled(char x, int) { return x; }
Pair pair() { return {3, 0.5}; }
std::string name() { return "hpd"; }
long double wide() { return 0.1L; }

int main() {
  Second *object = new Both;
  std::vector<int> list;
  int caught = 0;
  try {
    fail();       // @try
  } catch (int) { // @catch
    caught = 1; } // @caught
  recover();                // @inner_catch
  caught = object->value(); // @virtual
  list.push_back(caught);   // @library
  pair(), name(), wide();   // @results
  return scaled(2) + scaled(1.5) + scaled('c', 0) < 0;
}
