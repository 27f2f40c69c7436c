#include "fetch/toml.hpp"

#include <fmt/core.h>

#include <sstream>

#if GPUENV_HAS_TOML
// uv reads TOML 1.1, whose inline tables may span lines.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
#include <toml++/toml.h>
#endif

namespace gpuenv {

bool can_read_toml() { return GPUENV_HAS_TOML != 0; }

JsonIn parse_toml([[maybe_unused]] std::string_view text, const std::string& origin,
                  const std::string& code) {
#if GPUENV_HAS_TOML
  std::ostringstream json;
  try {
    json << toml::json_formatter(toml::parse(text));
  } catch (const toml::parse_error& error) {
    throw bad_input(code,
                    fmt::format("{}: line {}: not valid TOML", origin, error.source().begin.line));
  }
  return JsonIn::parse(json.str(), origin, code, SIZE_MAX);
#else
  throw bad_input(code, fmt::format("{}: this gpuenv was built without toml++", origin),
                  {"install libtomlplusplus-dev and build again, or use the portable package"});
#endif
}

}  // namespace gpuenv
