#include "base/marker.hpp"

#include <fmt/core.h>

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpuenv {
namespace {

using Truth = std::optional<bool>;

constexpr std::string_view word_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
constexpr int deepest = 33;

bool is_clause(const std::string& relation, std::string_view bound) {
  const bool equality = relation == "==" || relation == "!=";
  const bool starred = equality && bound.ends_with(".*");
  const auto version = Version::parse_pep440(bound.substr(0, bound.size() - (starred ? 2 : 0)));
  if (!version) return false;
  if (starred) return version->is_plain();
  return (equality || version->local().empty()) && (relation != "~=" || version->size() > 1);
}

// As versions if both sides are such, and else as text.
Truth compare(const std::string& left, const std::string& relation, const std::string& right) {
  if (relation == "in") return contains(right, left);
  if (relation == "not in") return !contains(right, left);
  if (relation == "===") return lower(left) == lower(right);
  if (const auto version = Version::parse_pep440(left); version && is_clause(relation, right))
    return VersionRange(relation + right, VersionRange::Short::padded).accepts(*version);
  if (relation == "~=") return std::nullopt;
  if (left == right) return relation != "!=" && relation.ends_with('=');
  return relation == "!=" || relation.starts_with(left < right ? '<' : '>');
}

// One side of a comparison.
struct Operand {
  std::optional<std::string> text;  // Nothing if it is not known.
  bool lacks_patch = false;         // It is Python's full version, of which two numbers are known.
};

// The values that stand for all that an operand may be, when it is held against `other`.
Strings samples_of(const Operand& operand, const std::string& other) {
  const std::string text = operand.text.value_or("");
  if (!operand.lacks_patch) return {text};
  const unsigned patch = Version::parse_pep440(other).value_or(Version()).part(2);
  return {text + ".0", fmt::format("{}.{}", text, patch), text + ".999"};
}

Truth compare(const Operand& left, const std::string& relation, const Operand& right) {
  if (!left.text || !right.text) return std::nullopt;
  std::vector<Truth> answers;
  for (const std::string& one : samples_of(left, *right.text)) {
    for (const std::string& other : samples_of(right, *left.text))
      add_once(answers, compare(one, relation, other));
  }
  return answers.size() == 1 ? answers.front() : std::nullopt;
}

std::map<std::string, Operand> variables_of(const MarkerFacts& facts) {
  const auto known = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional(text);
  };
  const Operand full{known(facts.python.text()), facts.python.size() == 2};
  return {{"sys_platform", {"linux"}},
          {"platform_system", {"Linux"}},
          {"os_name", {"posix"}},
          {"platform_machine", {known(facts.arch)}},
          {"platform_release", {}},
          {"platform_version", {}},
          {"implementation_name", {"cpython"}},
          {"platform_python_implementation", {"CPython"}},
          {"python_implementation", {"CPython"}},
          {"python_version", {known(facts.python.head(2).text())}},
          {"python_full_version", full},
          {"implementation_version", full},
          {"extra", {""}}};
}

class Parser {
 public:
  Parser(std::string_view text, const MarkerFacts& facts)
      : whole_(text), rest_(text), variables_(variables_of(facts)) {}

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

  [[nodiscard]] std::string_view next_word() const {
    const std::string_view rest = trim(rest_);
    return rest.substr(0, rest.find_first_not_of(word_characters));
  }

  bool take_word(std::string_view word) { return next_word() == word && take(word); }

  // One true operand settles "or", and one false one settles "and", whatever is unknown.
  Truth combine(std::string_view word, int depth) {
    const bool settling = word == "or";
    Truth result = !settling;
    do {
      const Truth next = settling ? combine("and", depth) : comparison(depth);
      if (result != settling && next != !settling) result = next;
    } while (take_word(word));
    return result;
  }

  Truth comparison(int depth) {
    if (take("(")) {
      if (depth == deepest) refuse();
      const Truth inner = combine("or", depth + 1);
      if (!take(")")) refuse();
      return inner;
    }
    const Operand left = operand();
    const std::string how = relation();
    return compare(left, how, operand());
  }

  std::string relation() {
    if (take_word("in")) return "in";
    if (take_word("not")) return take_word("in") ? "not in" : (refuse(), "");
    for (const char* known : {"===", "==", "!=", "<=", ">=", "~=", "<", ">"}) {
      if (take(known)) return known;
    }
    refuse();
  }

  Operand operand() {
    for (const std::string_view quote : {"\"", "'"}) {
      if (!take(quote)) continue;
      const size_t end = rest_.find(quote);
      if (end == std::string_view::npos) refuse();
      const std::string text(rest_.substr(0, end));
      rest_.remove_prefix(end + 1);
      return {text};
    }
    const std::string_view word = next_word();
    // PEP 345 wrote "os.name".
    const auto found = variables_.find(replace_all(word, ".", "_"));
    if (found == variables_.end()) refuse();
    take(word);
    return found->second;
  }

  std::string_view whole_;
  std::string_view rest_;
  std::map<std::string, Operand> variables_;
};

}  // namespace

std::optional<bool> evaluate_marker(std::string_view marker, const MarkerFacts& facts) {
  return trim(marker).empty() ? true : Parser(marker, facts).parse();
}

}  // namespace gpuenv
