#pragma once

// What `apply` prints.

#include "cli/output.hpp"
#include "engine/apply.hpp"

namespace gpuenv {

// The script for the user's shell.
std::string activation_file(const Environment& environment);

// Prints the actions and the sources, and sets their keys.
void report_dry_run(const Output& output, const Apply& apply, const fs::path& prefix,
                    JsonOut& json);

void print_result(const Output& output, const Apply& apply, const Generation& generation,
                  const FollowedUp& done);
void print_next_steps(const Output& output, const Environment& environment, const Lock& lock,
                      const Catalog& catalog, const fs::path& prefix);

}  // namespace gpuenv
