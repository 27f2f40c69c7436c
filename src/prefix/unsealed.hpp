#pragma once

// The first release's modulefiles, whose stamp has no checksum.

#include "shell/modulefile.hpp"

namespace gpuenv {

// Whether the text is exactly what that release wrote for the module, in Lua or in Tcl.
bool is_unsealed_modulefile(std::string_view text, const Module& module);

}  // namespace gpuenv
