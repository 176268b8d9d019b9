// One of each of the standard library's containers, iterators and wrappers, for any library and any optimisation.
#include <array>
#include <atomic>
#include <complex>
#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <span>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>
#include <vector>

struct Point { double x, y; };
struct Empty {};
struct Samples : std::vector<int> { using vector::vector; };

template <class... T> __attribute__((noinline)) void keep(T &...objects) {
  const void *all[] = {&objects...};
  asm volatile("" : : "r"(all) : "memory");
}

int main() {
  std::vector<double> field{1.5, -2, 4}, none;
  std::vector<bool> flags{true, false, true};
  std::array<int, 3> three{7, 8, 9};
  std::vector<std::array<int, 2>> pairs{{1, 2}, {3, 4}};
  std::string brief = "ice", lengthy(30, 'x');
  std::wstring wide = L"sea";
  std::string_view part = std::string_view(brief).substr(1);
  std::span<double> window(field.data() + 1, 2);
  std::valarray<float> weights{0.5f, 0.25f};
  std::deque<int> ring;
  for (int i = 0; i < 3000; i++) { ring.push_back(i); ring.push_front(-i); }
  std::list<Point> path{{1, 2}, {3, 4}, {5, 6}};
  std::forward_list<int> chain{4, 5};
  std::set<int> primes{5, 2, 3};
  std::unordered_set<long> seen{42};
  std::map<std::string, int> ages{{"ant", 1}, {"bee", 2}};
  std::map<char, short> tiny{{'a', 1}, {'b', 2}};
  std::unordered_map<int, double> sparse{{3, 0.5}};
  std::stack<int> pile({1, 2, 3});
  std::queue<int> line({1, 2, 3});
  auto owned = std::make_unique<Point>(Point{1, 2});
  auto shared = std::make_shared<int>(6);
  std::weak_ptr<int> alive = shared, dead = std::make_shared<int>(1);
  std::optional<int> some = 3, nothing;
  std::variant<int, std::string, double> either = std::string("left"), number = 2.5;
  std::tuple<int, Empty, std::string> record{1, {}, "one"};
  std::complex<double> wave{1.5, -2};
  std::vector<std::complex<float>> waves{{3, 4}, {0, 1}};
  std::atomic<int> hits{4};
  Samples samples{1, 2, 3};
  auto in_vector = field.begin() + 1;
  auto backwards = field.rbegin();
  auto in_deque = ring.begin() + 2;
  auto in_list = std::next(path.cbegin());
  auto in_chain = chain.begin();
  auto in_set = primes.find(3), no_prime = primes.end();
  auto in_map = ages.find("bee"), no_age = ages.end();
  auto in_hash = sparse.find(3), no_entry = sparse.end();
  auto in_seen = seen.begin();
  struct Unmade {
    union { std::vector<int> vector; };
    union { std::string string; };
    union { std::deque<int> deque; };
    union { std::list<int> list; };
    union { std::map<int, int> map; };
    union { std::unordered_set<int> hash; };
    union { std::variant<int, double> variant; };
    union { std::set<int>::iterator iterator; };
    Unmade() { std::memset((void *)this, 0x5b, sizeof *this); }
    ~Unmade() {}
  } unmade;
  std::list<int> real_list{1};
  std::map<int, int> real_map{{1, 1}};
  std::unordered_set<int> real_hash{1};
  std::variant<int, double> real_variant;
#define ALL field, none, flags, three, pairs, brief, lengthy, wide, part, window, weights, ring, path, chain, primes, seen, ages, \
    tiny, sparse, pile, line, owned, shared, alive, dead, some, nothing, either, number, record, wave, waves, hits, \
    samples, in_vector, backwards, in_deque, in_list, in_chain, in_set, no_prime, in_map, no_age, in_hash, no_entry, \
    in_seen, unmade, real_list, real_map, real_hash, real_variant
  keep(ALL);
  asm volatile("nop"); // @look
  keep(ALL);
}
