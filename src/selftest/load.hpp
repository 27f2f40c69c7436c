#pragma once

// The load stage: each library opens by its soname, is the generation's own file, brings in no GPU
// library from elsewhere, and reports the locked version.

#include "selftest/selftest.hpp"

namespace gpuenv {

std::vector<Check> load_checks(const fs::path& generation, const Lock& lock,
                               const Environment& activated, const Catalog& catalog);

// The child's half. It reports facts, a line each, and leaves the judging to the parent.
void load_in_child(const std::string& soname, const VersionCall& call);

}  // namespace gpuenv
