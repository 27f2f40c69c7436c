#include "resolve/marker.hpp"

#include <fmt/core.h>

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {
namespace {

using Truth = std::optional<bool>;

Truth compare(const std::string& left, const std::string& relation, const std::string& right) {
  if (relation == "in") return contains(right, left);
  if (relation == "not in") return !contains(right, left);
  const auto version = Version::parse(left);
  const bool series = right.ends_with(".*");
  const auto bound = Version::parse(series ? right.substr(0, right.size() - 2) : right);
  if (version && bound) {
    if (series || relation == "~=") return VersionRange(relation + right).accepts(*version);
    return VersionRange(relation + right + ".0.0").accepts(*version);
  }
  if (relation == "==" || relation == "===") return left == right;
  return relation == "!=" ? Truth(left != right) : std::nullopt;
}

class Parser {
 public:
  Parser(std::string_view text, const MarkerFacts& facts)
      : whole_(text),
        rest_(text),
        variables_{{"sys_platform", "linux"},
                   {"platform_system", "Linux"},
                   {"os_name", "posix"},
                   {"platform_machine", facts.arch},
                   {"implementation_name", "cpython"},
                   {"platform_python_implementation", "CPython"},
                   {"extra", ""}} {
    if (facts.python.known()) {
      variables_["python_version"] = variables_["python_full_version"] = facts.python.text();
    }
  }

  Truth parse() {
    const Truth truth = combine("or", 0);
    if (!trim(rest_).empty()) refuse();
    return truth;
  }

 private:
  [[noreturn]] void refuse() const {
    throw bad_input("bad_requirement",
                    fmt::format("'{}' is not an environment marker", trim(whole_)),
                    {"a marker looks like this: python_version >= \"3.9\""});
  }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  // One true operand settles "or", and one false one settles "and", whatever is unknown.
  Truth combine(std::string_view word, int depth) {
    const bool settling = word == "or";
    Truth result = !settling;
    do {
      const Truth next = settling ? combine("and", depth) : comparison(depth);
      if (result != settling && next != !settling) result = next;
    } while (take(word));
    return result;
  }

  Truth comparison(int depth) {
    if (take("(")) {
      if (depth > 32) refuse();
      const Truth inner = combine("or", depth + 1);
      if (!take(")")) refuse();
      return inner;
    }
    const auto left = value();
    const std::string how = relation();
    const auto right = value();
    return left && right ? compare(*left, how, *right) : std::nullopt;
  }

  std::string relation() {
    if (take("not")) return take("in") ? "not in" : (refuse(), "");
    for (const char* known : {"===", "==", "!=", "<=", ">=", "~=", "<", ">", "in"}) {
      if (take(known)) return known;
    }
    refuse();
  }

  std::optional<std::string> value() {
    rest_ = trim(rest_);
    const bool quoted = rest_.starts_with('"') || rest_.starts_with('\'');
    const size_t end =
        quoted ? rest_.find(rest_[0], 1)
               : std::min(rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyz_."), rest_.size());
    if (end == 0 || end == std::string_view::npos) refuse();
    const std::string text(quoted ? rest_.substr(1, end - 1) : rest_.substr(0, end));
    rest_.remove_prefix(quoted ? end + 1 : end);
    if (quoted) return text;
    const auto found = variables_.find(replace_all(text, ".", "_"));
    return found == variables_.end() ? std::nullopt : std::optional(found->second);
  }

  std::string_view whole_;
  std::string_view rest_;
  std::map<std::string, std::string> variables_;
};

}  // namespace

std::optional<bool> evaluate_marker(std::string_view marker, const MarkerFacts& facts) {
  return Parser(marker, facts).parse();
}

}  // namespace gpuenv
