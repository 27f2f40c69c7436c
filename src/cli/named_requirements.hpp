#pragma once

#include "cli/request.hpp"
#include "resolve/request.hpp"

namespace gpuenv {

// Adds what the command's words and its -r files ask for, and returns those files. A word that is
// the path of a file, or of a folder with a requirements.txt, counts as -r.
Strings add_named_requirements(Request& request, const RequestArguments& arguments,
                               const Site& site, const Catalog& catalog);

}  // namespace gpuenv
