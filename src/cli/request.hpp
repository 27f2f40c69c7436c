#pragma once

// From the command line's requirements, requirement files and Python environment to a plan.

#include "cli/hosts.hpp"
#include "resolve/plan.hpp"

namespace gpuenv {

struct RequestArguments {
  Strings words;
  Strings requirement_files;
  Strings extras;
  Strings groups;
  Requirements kept;  // Builds of an earlier plan that are to stay.
  Strings binaries;
  std::string python;
  bool python_is_only_an_interpreter = false;  // Its frameworks are then not taken.
  Strings with;
  std::string source;
  bool reuse_system = false;
  bool own_libraries = false;
  MachineArguments machines;
};

// Those of the machines are apart: see machine_options.
Options request_options(RequestArguments& arguments);
// Two parts of those: --extra and --group; and those that steer the choice of libraries.
Options selection_options(RequestArguments& arguments);
Options stack_options(RequestArguments& arguments);

// "--with nvcc,nccl" names two; "--with 'nccl>=2.20,<3'" one.
Strings with_words(const RequestArguments& arguments);
// Throws if there is no such source.
std::string source_of(const RequestArguments& arguments);

// Whether the arguments ask for a plan to be made.
bool names_requirements(const RequestArguments& arguments);

// The data that the arguments' requirements need.
Catalog catalog_for_request(const Invocation& invocation, const RequestArguments& arguments);
Site site_for_request(const Invocation& invocation, const RequestArguments& arguments,
                      const Catalog& catalog);

// Throws with exit code 3 if there is no plan.
Plan make_plan(const Invocation& invocation, const RequestArguments& arguments,
               const Catalog& catalog, const Site& site);

}  // namespace gpuenv
