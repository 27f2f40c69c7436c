#pragma once

#include <string>
#include <vector>

#include "model/lock.hpp"
#include "resolve/search.hpp"

namespace gpuenv {

// One line of a plan's explanation.
struct Step {
  std::string component;
  std::string title;
  std::string needed;  // A soname or file name.
  std::string system;  // What the machine has of this component; empty if nothing.
  std::string action;  // "install", "link", "wheel", "skip" or "missing".
  Version version;
  std::string origin;  // The archive's file name, the linked file, or the framework.
};

struct Plan {
  Lock lock;
  std::vector<Step> steps;
  std::vector<Remark> warnings;
  Strings passed_over;   // Names that were read from the user's files, and are not in the plan.
  VersionRange pythons;  // Those that these files allow.
};

// Turns a solution that fits into the lock and its explanation.
Plan assemble_plan(const Solution& solution, const Context& context);

}  // namespace gpuenv
