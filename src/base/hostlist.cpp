#include "base/hostlist.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/error.hpp"

namespace gpuenv {
namespace {

constexpr size_t max_hosts = 100'000;
constexpr size_t max_name = 255;
constexpr size_t max_digits = 9;

std::string ranges_of(const std::set<std::uint64_t>& numbers, size_t width) {
  Strings ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const std::uint64_t first = *next;
    std::uint64_t last = first;
    while (++next != numbers.end() && *next == last + 1) ++last;
    ranges.push_back(first == last ? fmt::format("{:0{}}", first, width)
                                   : fmt::format("{0:0{2}}-{1:0{2}}", first, last, width));
  }
  return join(ranges, ",");
}

void add_name(std::string name, Strings& names) {
  if (names.size() == max_hosts) {
    throw bad_input("usage", fmt::format("the list names more than {} hosts", max_hosts),
                    {"check its ranges, or give it in several parts"});
  }
  if (name.size() > max_name) {
    throw bad_input("usage",
                    fmt::format("the host name '{}...' is longer than {} characters",
                                name.substr(0, 40), max_name),
                    {"put a comma between names"});
  }
  names.push_back(std::move(name));
}

// Returns false if the item is malformed.
bool expand(const std::string& item, Strings& names) {
  const size_t open = item.find('[');
  if (open == std::string::npos) {
    add_name(item, names);
    return !item.empty() && !contains(item, "]");
  }
  if (!item.ends_with(']') || item.size() == open + 2) return false;
  for (const std::string& range : split(item.substr(open + 1, item.size() - open - 2), ',')) {
    const Strings ends = split(range, '-');
    if (ends.empty() || ends.size() > 2 || ends.back().size() > max_digits) return false;
    const auto first = parse_unsigned(ends.front());
    const auto last = parse_unsigned(ends.back());
    if (!first || !last || *first > *last) return false;
    for (std::uint64_t number = *first; number <= *last; ++number)
      add_name(fmt::format("{}{:0{}}", item.substr(0, open), number, ends.front().size()), names);
  }
  return true;
}

}  // namespace

std::string to_hostlist(const Strings& names) {
  std::map<std::pair<std::string, size_t>, std::set<std::uint64_t>> numbers;  // By stem and width.
  for (const std::string& name : names) {
    const size_t width =
        std::min(name.size() - (name.find_last_not_of("0123456789") + 1), max_digits);
    const size_t stem = name.size() - width;
    numbers[{name.substr(0, stem), width}].insert(parse_unsigned(name.substr(stem)).value_or(0));
  }
  Strings items;
  for (const auto& [key, set] : numbers) {
    const auto& [stem, width] = key;
    const std::string ranges = width == 0 ? "" : ranges_of(set, width);
    items.push_back(set.size() == 1 ? stem + ranges : fmt::format("{}[{}]", stem, ranges));
  }
  return join(items, ",");
}

Strings from_hostlist(const std::string& list) {
  Strings names;
  std::string item;
  for (const char c : list + ',') {
    if (c != ',' || (contains(item, "[") && !contains(item, "]"))) {
      item += c;
    } else if (expand(std::string(trim(item)), names)) {
      item.clear();
    } else {
      item += c;
      break;
    }
  }
  if (item.empty()) return names;
  throw bad_input("usage", fmt::format("'{}' is not a list of hosts", list),
                  {"write it as Slurm does, such as 'gpu[01-03,07],login'"});
}

}  // namespace gpuenv
