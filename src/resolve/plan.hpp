#pragma once

#include <string>
#include <vector>

#include "model/lock.hpp"
#include "resolve/request.hpp"
#include "resolve/stack.hpp"

namespace gpuenv {

// One line of a plan's explanation.
struct Step {
  std::string component;
  std::string title;
  std::string needed;  // A soname or file name.
  std::string system;  // What the machine has of this component; empty if nothing.
  std::string action;  // "install", "link" or "skip".
  Version version;
  std::string origin;  // The archive's file name, or the linked file.
};

struct Plan {
  Lock lock;
  std::vector<Step> steps;
  std::vector<Remark> warnings;
};

// Turns a stack that fits into the lock and its explanation.
Plan assemble_plan(const Request& request, const std::vector<Pick>& picks, const Stack& stack,
                   const Catalog& catalog, const Site& site);

}  // namespace gpuenv
