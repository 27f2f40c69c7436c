#pragma once

// Keeps pip from costing a user's files. A wheel may put files anywhere under its prefix, and pip
// deletes whatever is in their way, as it deletes an earlier release however that was edited.
//
// pip unlinks or renames a file and never writes into it, so a hard link in PREFIX/.gpuenv/guard
// holds on to each at no cost in space. If gpuenv is killed, the next command releases the guard.

#include "prefix/kept.hpp"

namespace gpuenv {

// The folders that wheels are known to write to are guarded whole. Another is left out if it has
// more files than this.
constexpr size_t most_guarded_in_other_folder = 10'000;

// Returns what is left out.
std::vector<fs::path> set_guard(const fs::path& prefix);

// Under a guard, takes away the .dist-info of each package whose install was cut off, which pip
// would take for installed, and returns them. Those that pip does not replace return with the
// release.
std::vector<fs::path> hide_cut_off_packages(const fs::path& prefix);

// Does nothing if there is no guard. A file of the user's that a package has overwritten is put
// back. Any other that has gone is set aside, unless it was still as an installer had written it.
std::vector<KeptFile> release_guard(const fs::path& prefix);

}  // namespace gpuenv
