#include "resolve/request.hpp"

#include <fmt/core.h>

#include <cctype>

namespace gpuenv {
namespace {

constexpr std::string_view relation_characters = "<>=!~,";

// Puts `tensorflow == 2.4` and `tensorflow 2.4` together again, and parts "tensorflow torch".
Strings regroup(const Strings& arguments) {
  Strings grouped;
  for (const std::string& word : words(join(arguments, " "))) {
    const bool open = !grouped.empty() && has(relation_characters, grouped.back().back());
    const bool number = std::isdigit(static_cast<unsigned char>(word[0])) != 0;
    const bool continues = has(relation_characters, word[0]) || word[0] == '[' || word[0] == '(';
    if (grouped.empty() || !(open || number || continues)) {
      grouped.push_back(word);
    } else {
      grouped.back() += (number && !open ? " " : "") + word;
    }
  }
  return grouped;
}

[[noreturn]] void refuse_name(const std::string& name, const Catalog& catalog) {
  Strings known;
  Strings spellings;
  for (const Framework& framework : catalog.frameworks) {
    known.push_back(framework.name);
    spellings.push_back(framework.name);
    spellings.insert(spellings.end(), framework.aliases.begin(), framework.aliases.end());
  }
  Strings hints;
  const size_t digit = name.find_first_of("0123456789");
  const std::string stem = name.substr(0, name.find_last_not_of("-0123456789") + 1);
  if (digit != std::string::npos && has(spellings, stem)) {
    hints.push_back(
        fmt::format("did you mean {}=={}?", stem, replace_all(name.substr(digit), "-", ".")));
  } else if (const auto nearest = nearest_word(name, spellings)) {
    hints.push_back(fmt::format("did you mean {}?", *nearest));
  }
  hints.push_back(fmt::format("gpuenv knows {}", enumerate(known)));
  throw bad_input("unknown_framework", fmt::format("unknown framework '{}'", name), hints);
}

Requirement parse_one(const std::string& text, const Catalog& catalog) {
  const size_t name_end = std::min(text.find_first_of("<>=!~[( @"), text.size());
  const std::string name =
      replace_all(replace_all(lower(text.substr(0, name_end)), "_", "-"), ".", "-");
  std::string_view rest = trim(std::string_view(text).substr(name_end));
  if (name.empty() || (rest.starts_with('[') && !contains(rest, "]"))) {
    throw bad_input("bad_requirement", fmt::format("'{}' is not a requirement", text),
                    {"write a name and a version, such as tensorflow==2.4"});
  }
  if (rest.starts_with('[')) rest = trim(rest.substr(rest.find(']') + 1));
  if (rest.starts_with('(') && rest.ends_with(')')) rest = rest.substr(1, rest.size() - 2);
  if (rest.starts_with('@')) rest.remove_prefix(1);
  rest = rest.substr(0, rest.find(".post"));  // A post-release has its release's needs.

  const Framework* framework = catalog.framework(name);
  if (framework == nullptr) refuse_name(name, catalog);
  try {
    return {.name = framework->name, .range = VersionRange(rest)};
  } catch (const Error& error) {
    throw error.within(text);
  }
}

}  // namespace

std::vector<Requirement> parse_requirements(const Strings& arguments, const Catalog& catalog) {
  std::vector<Requirement> requirements;
  for (const std::string& text : regroup(arguments)) {
    const Requirement next = parse_one(text, catalog);
    const auto same = std::ranges::find(requirements, next.name, &Requirement::name);
    if (same == requirements.end()) {
      requirements.push_back(next);
    } else {
      same->range.narrow(next.range);
    }
  }
  if (requirements.empty()) {
    throw bad_input("bad_requirement", "no requirement was given",
                    {"name a framework, such as tensorflow==2.4; gpuenv list shows them all"});
  }
  return requirements;
}

std::string to_text(const Requirement& requirement) {
  return requirement.name + requirement.range.text();
}

}  // namespace gpuenv
