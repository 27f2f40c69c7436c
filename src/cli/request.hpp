#pragma once

// From the command line's requirements, requirement files and Python environment to a plan.

#include "cli/command.hpp"
#include "resolve/plan.hpp"

namespace gpuenv {

Options request_options();

// Whether the arguments ask for a plan to be made.
bool names_requirements(const Arguments& arguments);

// The data that the arguments' requirements need.
Catalog catalog_for_request(const Arguments& arguments);

// Throws with exit code 3 if there is no plan.
Plan make_plan(const Invocation& invocation, const Catalog& catalog, const Site& site);

}  // namespace gpuenv
