#include <fmt/core.h>

#include "base/unicode.hpp"
#include "doctor/setup/environments.hpp"

namespace gpuenv {
namespace {

std::string unquote(std::string_view value) {
  if (value.size() < 2 || value.front() != value.back() ||
      (value.front() != '"' && value.front() != '\''))
    return std::string(value);
  std::string inner(value.substr(1, value.size() - 2));
  if (value.front() == '\'') return replace_all(inner, R"('\'')", "'");
  for (const std::string escaped : {"\"", "$", "`", "\\"})
    inner = replace_all(inner, "\\" + escaped, escaped);
  return inner;
}

}  // namespace

Environment parse_environment(std::string_view bytes, const std::string& origin) {
  const std::string text = decode_text(bytes);
  const char separator = contains(text, std::string_view("\0", 1)) ? '\0'
                         : contains(text, "\n")                    ? '\n'
                                                                   : '\r';
  Environment environment;
  bool in_function = false;
  for (const std::string& raw : split(text, separator)) {
    const std::string spaced = replace_all(raw, "\xC2\xA0", " ");
    std::string_view line = trim(spaced);
    // Module systems export shell functions, whose bodies have assignments of their own.
    if (in_function || (separator != '\0' && (contains(line, "=() {") || line.ends_with(" ()")))) {
      in_function = !raw.starts_with('}') && !(contains(line, "=() {") && line.ends_with("; }"));
      continue;
    }
    for (const std::string_view lead : {"> ", "export ", "declare -x ", "typeset -x "}) {
      if (line.starts_with(lead)) line.remove_prefix(lead.size());
    }
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos || !is_variable_name(trim(line.substr(0, equals))))
      continue;
    environment[std::string(trim(line.substr(0, equals)))] = unquote(trim(line.substr(equals + 1)));
  }
  if (environment.empty()) {
    throw bad_input("bad_environment", fmt::format("{} has no line of the form NAME=value", origin),
                    {"save the environment with: env > FILE"});
  }
  return environment;
}

}  // namespace gpuenv
