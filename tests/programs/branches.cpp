// Things that cannot be read, but whose types are known.
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct Base {
  float inherited;
};
struct Body : virtual Base {
  double mass;
  double &referred = mass;
  static double shared;
};
double Body::shared;
enum Colour { RED, GREEN = 5 } hue = GREEN;
enum Fixed : uint32_t { FIVE = 5 } fixed = FIVE;
enum Wide { FAR = 5000000000 } wide = FAR;

int main() {
  std::vector<std::vector<double>> empty;
  std::map<int, double> table;
  std::unique_ptr<Body> nobody;
  std::unique_ptr<double[]> unset;
  std::optional<double> nothing;
  std::string text;
  Body body;
  double *weights = nullptr;
  return 0; // @look
}
