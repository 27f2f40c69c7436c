#pragma once

// The project's whole contact with toml++.

#include "model/json.hpp"

namespace gpuenv {

// False in a build on a system that has no toml++, as Ubuntu 22.04 has none.
bool can_read_toml();

// A TOML document, to be read as JSON is. Dates are text. Errors have the code `code`, and name
// `origin` and the line, but quote nothing.
JsonIn parse_toml(std::string_view text, const std::string& origin, const std::string& code);

}  // namespace gpuenv
