#pragma once

// The edits as a modulefile: a table of them, and a fixed program that makes and undoes them.
//
// Unloading evaluates the file again, perhaps after it was rewritten or on another node, so it goes
// by the undo record of edits.hpp. Modules and scripts share that record, and each first undoes
// whatever it holds. One of a module's edits sets _GPUENV_OWNER to the module's name, so unloading
// a module that has been undone already changes nothing.
//
// The first modulefiles kept their record in _GPUENV_MODULE, and an added entry or an earlier value
// in _GPUENV_MODULE_<NAME>. Unloading still undoes that.

#include <string>

#include "shell/edits.hpp"

namespace gpuenv {

struct Module {
  std::string comment;  // One line.
  std::string summary;
  Edits edits;  // Loading fails unless the first folder that they put on PATH exists.
};

// For Lmod.
std::string lua_modulefile(const Module& module);
// For Environment Modules. Lmod reads it too, but refuses text that it would not pass on intact.
std::string tcl_modulefile(const Module& module);

}  // namespace gpuenv
