#include "base/dependency.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/unicode.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view name_characters =
    "-_.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw bad_input("bad_requirement", fmt::format("'{}' is not a requirement: {}", trim(text), why),
                  {"write a name and a version, such as tensorflow==2.4"});
}

// Takes the name off the front of `rest`. It is empty unless a letter or a digit is at each end.
std::string take_name(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find_first_not_of(name_characters));
  rest = trim(rest.substr(word.size()));
  std::string name = package_name(word);
  if (name.starts_with('-') || name.ends_with('-')) return "";
  const auto doubled = [](char left, char right) { return left == '-' && right == '-'; };
  name.erase(std::unique(name.begin(), name.end(), doubled), name.end());
  return name;
}

Strings take_extras(std::string_view& rest, std::string_view whole) {
  if (!rest.starts_with('[')) return {};
  const size_t end = rest.find(']');
  if (end == std::string_view::npos) refuse(whole, "its [ is not closed");
  Strings extras;
  for (const std::string& piece : split(trim(rest.substr(1, end - 1)), ',')) {
    std::string_view word = trim(piece);
    extras.push_back(take_name(word));
    if (extras.back().empty() || !word.empty()) refuse(whole, "an extra is not a name");
  }
  rest = trim(rest.substr(end + 1));
  return extras;
}

// pip takes a comma too many, as in ">=1,".
std::string without_empty_clauses(std::string_view specifier) {
  Strings clauses = split(specifier, ',');
  for (std::string& clause : clauses) clause = std::string(trim(clause));
  std::erase(clauses, "");
  return join(clauses, ",");
}

// The last element of a path or of a URL's path, which cannot hold a password.
std::string last_element(std::string_view location) {
  if (const size_t scheme = location.find("://"); scheme != std::string_view::npos) {
    location.remove_prefix(std::min(location.find('/', scheme + 3), location.size()));
    location = location.substr(0, location.find_first_of("#?"));
    if (!location.ends_with(".whl")) location = location.substr(0, location.find('@'));
  }
  while (location.ends_with('/')) location.remove_suffix(1);
  return std::string(location.substr(location.find_last_of("/\\") + 1));
}

// A wheel is called NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl.
void read_wheel_name(Dependency& dependency) {
  const std::string file = last_element(dependency.url);
  const Strings fields = split(file, '-');
  if (!file.ends_with(".whl") || fields.size() < 5) return;
  if (dependency.name.empty()) dependency.name = leading_name(fields[0]);
  dependency.specifier = "==" + replace_all(replace_all(lower(fields[1]), "%2b", "+"), "%21", "!");
}

bool is_location(std::string_view text) {
  const size_t name_end = std::min(text.find_first_not_of(name_characters), text.size());
  const std::string_view word = text.substr(0, text.find_first_of(" \t[@<>=~"));
  const bool archive = std::ranges::any_of(Strings{".whl", ".zip", ".tar.gz"},
                                           [&](const auto& end) { return word.ends_with(end); });
  return archive || text.starts_with('.') || text.starts_with("~/") ||
         word.find_first_of("/\\:", name_end) != std::string_view::npos;
}

Dependency from_location(std::string_view text) {
  Dependency dependency;
  std::string_view location = text;
  if (text.ends_with(']') && contains(text, "[")) {
    std::string_view extras = text.substr(text.rfind('['));
    location.remove_suffix(extras.size());
    dependency.extras = take_extras(extras, text);
  }
  dependency.url = location;
  for (const std::string_view key : {"#egg=", "&egg="}) {
    if (const size_t at = location.find(key); at != std::string_view::npos)
      dependency.name = leading_name(location.substr(at + key.size()));
  }
  read_wheel_name(dependency);
  if (dependency.name.empty()) {
    std::string element = last_element(location);
    if (element.ends_with(".git")) element.erase(element.size() - 4);
    dependency.name = element.empty() ? "." : lower(element);
  }
  return dependency;
}

}  // namespace

Dependency parse_dependency(std::string_view text) {
  std::string_view rest = trim(text);
  Dependency dependency{.name = take_name(rest)};
  if (dependency.name.empty()) refuse(text, "it does not start with a name");
  dependency.extras = take_extras(rest, text);
  if (rest.starts_with('@')) {
    rest = trim(rest.substr(1));
    dependency.url = rest.substr(0, rest.find_first_of(" \t"));
    if (dependency.url.empty()) refuse(text, "no URL follows its @");
    rest = trim(rest.substr(dependency.url.size()));
    if (!rest.empty() && !rest.starts_with(';')) refuse(dependency.name, "its URL has a space");
  } else {
    std::string_view specifier = rest.substr(0, rest.find(';'));
    rest.remove_prefix(specifier.size());
    specifier = trim(specifier);
    if (specifier.starts_with('(') && specifier.ends_with(')'))
      specifier = specifier.substr(1, specifier.size() - 2);
    dependency.specifier = without_empty_clauses(specifier);
  }
  if (!rest.empty()) {
    dependency.marker = trim(rest.substr(1));
    if (dependency.marker.empty()) refuse(text, "no marker follows its semicolon");
  }
  return dependency;
}

Dependency parse_pip_dependency(std::string_view text) {
  text = trim(text);
  // In a URL, a semicolon starts the marker only if a space is beside it.
  const bool url = contains(text.substr(0, text.find(';')), "://");
  const size_t semicolon = url ? std::min(text.find("; "), text.find(" ;")) : text.find(';');
  const std::string_view front = trim(text.substr(0, semicolon));
  Dependency dependency = is_location(front) ? from_location(front) : parse_dependency(front);
  read_wheel_name(dependency);
  if (semicolon != std::string_view::npos)
    dependency.marker = trim(text.substr(text.find(';', semicolon) + 1));
  return dependency;
}

std::string leading_name(std::string_view text) {
  text = trim(text);
  return take_name(text);
}

std::string with_plain_spaces(std::string text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return text;
  for (const char* space : {"\u00A0", "\u2002", "\u2003", "\u2007", "\u2009", "\u202F", "\u3000"})
    text = replace_all(text, space, " ");
  text = replace_all(text, "\u200B", "");
  // The no-break space of Latin-1.
  return is_utf8(text) ? text : replace_all(text, "\xA0", " ");
}

}  // namespace gpuenv
