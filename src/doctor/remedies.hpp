#pragma once

// The fixes that several checks share. Commands in them are ready to paste.

#include "doctor/setup/setup.hpp"

namespace gpuenv {

// "/env/bin/python -m pip", or "pip" with no Python.
std::string pip_command(const Setup& setup);
std::string reinstall_command(const Setup& setup, const std::string& distribution);
// `gpuenv apply` for these words, and the activation.
std::string apply_line(const Setup& setup, const std::string& request, const std::string& name);

// Gets the workload the libraries that it needs; `missing` are their names, where some are known.
std::string supply_fix(const Setup& setup, const Workload& workload, const Strings& missing = {});
// Adds a component, such as ptxas, to the workload's.
std::string component_fix(const Setup& setup, const Workload& workload,
                          const std::string& component);
// Installs a build of the framework that runs on the site; else says `otherwise`.
std::string other_build_fix(const Setup& setup, const Workload& workload,
                            const std::string& otherwise);
// Puts folders in front of LD_LIBRARY_PATH.
std::string expose_fix(const Strings& folders);
// The command that takes entries out of LD_LIBRARY_PATH.
std::string drop_entries_command(const Setup& setup, const Strings& entries);
// Makes the file `better` win over a loaded object.
std::string prefer_fix(const Setup& setup, const Replay& replay, size_t object,
                       const std::string& better);

// The releases of a framework that open a soname.
struct SonameUsers {
  std::string releases;  // "tensorflow 2.1 to 2.3"; empty if there are none.
  Version cuda;          // Of the oldest.
  std::string oldest;    // As a requirement.
  std::string install;   // The newest.
};

SonameUsers users_of_soname(const Setup& setup, const std::string& framework,
                            const std::string& soname);

// Names which releases of a framework want each of two sonames, and gives the second way out.
void add_ways_out(const Setup& setup, const std::string& framework, const std::string& wanted,
                  const std::string& present, Finding& finding);

}  // namespace gpuenv
