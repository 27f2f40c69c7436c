#pragma once

// Makes a folder a venv without replacing anything that is in it.

#include "prefix/kept.hpp"
#include "python/clients.hpp"

namespace gpuenv {

// The venv is made aside and then moved in. Where the user has a file of one of its names, theirs
// stays, and is returned. The venv counts as unfinished until `provide_pip`.
std::vector<KeptFile> make_venv(const fs::path& prefix, const fs::path& base,
                                const Clients& clients);

// Sees that the environment has pip, and that a new venv has today's.
void provide_pip(const fs::path& prefix, const Clients& clients);

// The files without which a venv would not be the base's own, as far as the folder has them.
std::vector<fs::path> interpreter_files(const fs::path& folder);

}  // namespace gpuenv
