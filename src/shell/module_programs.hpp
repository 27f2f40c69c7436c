#pragma once

// What follows the table in every modulefile. The table defines `edits`, `bin`, `gone` and
// `driver_file`.

#include <string_view>

namespace gpuenv {

std::string_view lua_program();
std::string_view tcl_program();

}  // namespace gpuenv
