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
  const auto learn = [&](const auto& item) {
    known.push_back(item.name);
    spellings.push_back(item.name);
    spellings.insert(spellings.end(), item.aliases.begin(), item.aliases.end());
  };
  std::ranges::for_each(catalog.frameworks, learn);
  std::ranges::for_each(catalog.families, learn);
  Strings hints;
  const std::string stem = name.substr(0, name.find_last_not_of("-0123456789") + 1);
  const size_t digit = name.find_first_of("0123456789", stem.size());
  if (digit != std::string::npos && has(spellings, stem)) {
    hints.push_back(
        fmt::format("did you mean {}=={}?", stem, replace_all(name.substr(digit), "-", ".")));
  } else {
    for (const Framework& framework : catalog.frameworks) {
      for (const Build& build : framework.builds) add_once(spellings, build.package);
    }
    if (const auto nearest = nearest_word(name, spellings))
      hints.push_back(fmt::format("did you mean {}?", *nearest));
  }
  hints.push_back(fmt::format("gpuenv knows {}", enumerate(known)));
  throw bad_input("unknown_framework", fmt::format("unknown framework or component '{}'", name),
                  hints);
}

Requirement parse_one(const std::string& text, const Catalog& catalog) {
  const Spelling spelling = read_spelling(text);
  const Framework* framework = catalog.framework(spelling.name);
  if (framework == nullptr) framework = catalog.framework_of_package(spelling.name);
  const Family* family = catalog.family(spelling.name);
  if (framework == nullptr && family == nullptr) refuse_name(spelling.name, catalog);
  try {
    if (framework != nullptr) return framework_requirement(spelling, *framework);
    return {.name = family->name, .range = VersionRange(spelling.range)};
  } catch (const Error& error) {
    throw error.within(text);
  }
}

}  // namespace

Spelling read_spelling(const std::string& text) {
  const size_t name_end = std::min(text.find_first_of("<>=!~[( \t@+"), text.size());
  Spelling spelling{.name = package_name(text.substr(0, name_end))};
  std::string_view rest = trim(std::string_view(text).substr(name_end));
  if (spelling.name.empty() || (rest.starts_with('[') && !contains(rest, "]"))) {
    throw bad_input("bad_requirement", fmt::format("'{}' is not a requirement", text),
                    {"write a name and a version, such as tensorflow==2.4"});
  }
  if (rest.starts_with('[')) {
    for (const std::string& extra : split(rest.substr(1, rest.find(']') - 1), ',')) {
      spelling.extras.push_back(package_name(trim(extra)));
    }
    rest = trim(rest.substr(rest.find(']') + 1));
  }
  if (rest.starts_with('(') && rest.ends_with(')')) rest = rest.substr(1, rest.size() - 2);
  if (rest.starts_with('@')) rest.remove_prefix(1);
  Strings clauses = split(rest, ',');
  for (std::string& clause : clauses) {
    if (const size_t plus = clause.find('+'); plus != std::string::npos)
      spelling.tag = lower(trim(clause.substr(plus + 1)));
    clause.erase(std::min({clause.find('+'), clause.find(".post"),
                           clause.size()}));  // A post-release has the same needs.
  }
  spelling.range = join(clauses, ",");
  return spelling;
}

Requirement framework_requirement(const Spelling& spelling, const Framework& framework) {
  if (spelling.tag.starts_with("cpu")) {
    throw bad_input("cpu_build", "this is a build for the CPU alone",
                    {fmt::format("ask for a GPU build: gpuenv plan {}",
                                 shell_word(framework.name + spelling.range))});
  }
  Requirement requirement{framework.name, VersionRange(spelling.range), spelling.tag};
  if (has(framework.builds, spelling.name, &Build::package)) requirement.package = spelling.name;
  // jaxlib's tag "cuda11.cudnn86" and jax's extra "cuda12-local" each start with a variant.
  const std::string tag_start = spelling.tag.substr(0, spelling.tag.find(".cudnn"));
  if (has(framework.builds, tag_start, &Build::variant)) requirement.variant = tag_start;
  for (const std::string& extra : spelling.extras) {
    const std::string start = extra.substr(0, extra.find('-'));
    if (!start.empty() && has(framework.builds, start, &Build::variant))
      requirement.variant = start;
  }
  return requirement;
}

void add_requirement(Requirements& requirements, const Requirement& next) {
  const auto same = std::ranges::find(requirements, next.name, &Requirement::name);
  if (same == requirements.end()) return requirements.push_back(next);
  for (const auto member : {&Requirement::variant, &Requirement::package}) {
    if ((next.*member).empty()) continue;
    if (!((*same).*member).empty() && (*same).*member != next.*member) {
      throw bad_input(
          "bad_requirement",
          fmt::format("{} and {} are two builds of {}", (*same).*member, next.*member, next.name),
          {"one environment can hold only one of them"});
    }
    (*same).*member = next.*member;
  }
  same->range.narrow(next.range);
}

Requirements parse_requirements(const Strings& arguments, const Catalog& catalog) {
  Requirements requirements;
  for (const std::string& text : regroup(arguments))
    add_requirement(requirements, parse_one(text, catalog));
  return requirements;
}

Strings requirement_names(const Strings& arguments) {
  Strings names;
  for (const std::string& text : regroup(arguments)) names.push_back(read_spelling(text).name);
  return names;
}

std::string to_words(const Requirements& requirements) {
  Strings texts;
  for (const Requirement& requirement : requirements) texts.push_back(to_text(requirement));
  return shell_line(texts);
}

std::string to_text(const Requirement& requirement) {
  return (requirement.package.empty() ? requirement.name : requirement.package) +
         requirement.range.text() + (requirement.variant.empty() ? "" : "+" + requirement.variant);
}

}  // namespace gpuenv
