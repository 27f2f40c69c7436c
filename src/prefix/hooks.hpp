#pragma once

// `apply --hook`: the prefix's venv or conda environment activates the prefix too.

#include <map>

#include "sys/files.hpp"

namespace gpuenv {

// Files and their new texts. A file whose text is empty is to be deleted.
using Rewrites = std::map<fs::path, std::string>;

// What is left to do. Throws if the folder is no such environment, or its scripts are unknown.
Rewrites rewrites_to_hook(const fs::path& prefix);
Rewrites rewrites_to_unhook(const fs::path& prefix);
void carry_out(const Rewrites& rewrites);

}  // namespace gpuenv
