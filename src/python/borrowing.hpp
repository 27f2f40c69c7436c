#pragma once

// The link by which a prefix's activation reaches the libraries that its lock borrows from wheels.

#include "base/environment.hpp"
#include "model/lock.hpp"
#include "prefix/kept.hpp"

namespace gpuenv {

// The folder of this Python's packages that has the borrowed libraries, or where pip will put them.
// It is empty if that Python has no such folder.
fs::path lending_folder(const Lock& lock, const fs::path& python, const Environment& environment);

// Points the prefix's link at that folder, in one step. Returns what had taken the link's place.
std::optional<KeptFile> link_packages(const fs::path& prefix, const fs::path& folder);

}  // namespace gpuenv
