// Has much debug information and no names of its own, so that it can be linked many times over.
#include <fstream>
#include <future>
#include <map>
#include <random>
#include <regex>

[[gnu::used]] static long bulk(const std::string &text) {
  std::map<std::string, std::vector<double>> table;
  std::mt19937 random;
  table[text].push_back(std::normal_distribution<>()(random));
  return std::async([&] { return std::regex_search(text, std::regex("a*")) + table.size(); }).get();
}
