#pragma once

#include <string>
#include <string_view>

#include "shell/edits.hpp"

namespace gpuenv {

// How one shell spells the edits. In each template, {0} is the variable and {1} its quoted value.
struct Dialect {
  std::string (*quoted)(const std::string& text);
  std::string_view save;  // Has no {1}.
  std::string_view set_edit;
  std::string_view path_edit;  // {2} is the driver test, if there is one.
  std::string_view flag_edit;
  std::string_view driver_test;  // {1} is the other value, {2} the branch, {3} the driver's file.
};

std::string render_edits(const Edits& edits, const Dialect& dialect);

}  // namespace gpuenv
