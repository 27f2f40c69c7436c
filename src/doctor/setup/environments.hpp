#pragma once

// Saved environments, and what changes for the loader between two of them.

#include "doctor/setup/setup.hpp"

namespace gpuenv {

// Reads the output of `env`, `env -0`, `printenv`, `export -p` or `set`. Throws if it is none.
Environment parse_environment(std::string_view bytes, const std::string& origin);

// A name that leads to another file than before. A path is empty where it leads to none.
struct LibraryChange {
  std::string name;
  std::string before;
  std::string after;
  std::string variable;  // Empty if it takes several together.
};

// The setup's environment against an earlier one.
std::vector<LibraryChange> compare_environments(const Setup& setup, const Environment& baseline,
                                                Findings& findings);

// A workload that opens the GPU libraries that either environment puts on LD_LIBRARY_PATH.
Workload path_workload(const Setup& setup, const Environment& baseline);

}  // namespace gpuenv
