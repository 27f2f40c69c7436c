#pragma once

// The edits as a modulefile. Unloading evaluates the file again, perhaps after it was rewritten or
// on another node. So it goes by what loading noted: the undo record in _GPUENV_MODULE, and an
// added entry or an earlier value in _GPUENV_MODULE_<NAME>.

#include <string>

#include "shell/edits.hpp"

namespace gpuenv {

struct Module {
  std::string comment;  // One line.
  std::string summary;
  Edits edits;
};

// For Lmod.
std::string lua_modulefile(const Module& module);
// For Environment Modules. Lmod reads it too, but for accents, backslashes and paths with quotes.
std::string tcl_modulefile(const Module& module);

}  // namespace gpuenv
