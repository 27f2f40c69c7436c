#pragma once

// The steps that follow a switch, and their record.
//
// PREFIX/.gpuenv/pending-N.json lists those that generation N still lacks. It is on the disk before
// the switch to N, and counts only while N is current: a command that is killed before its switch
// leaves nothing to do, and one that is killed or fails after it leaves all that it had not done.

#include "prefix/prefix.hpp"

namespace gpuenv {

// Make the prefix a Python environment, and install the lock's frameworks in it.
struct PythonStep {
  fs::path interpreter;  // The user's choice, if any.
  bool offline = false;
  Strings wheel_folders;  // Where pip looks when it is offline.
};

struct KernelStep {
  fs::path file;
  fs::path interpreter;  // For a prefix that has no Python.
};

// Each can be run again. All paths are absolute.
struct Steps {
  std::vector<fs::path> modulefiles;
  std::optional<PythonStep> python;
  bool hook = false;
  std::vector<KernelStep> kernels;
  fs::path packages;  // The folder to borrow libraries from.

  [[nodiscard]] bool empty() const {
    return modulefiles.empty() && !python && !hook && kernels.empty() && packages.empty();
  }
};

struct StepName {
  std::string step;  // "modulefile", "python", "hook", "kernel" or "packages".
  fs::path path;     // The file that it writes, or the prefix.
};

std::vector<StepName> names_of(const Steps& steps, const fs::path& prefix);

fs::path journal_file(const Generation& generation);
// Throws if the record is damaged, or from a newer gpuenv.
Steps pending_steps(const Generation& generation);
// With no steps, it deletes the record.
void record_pending(const Generation& generation, const Steps& steps);
// The numbers of the generations that have a record, or the temporary file of one.
std::vector<std::uint64_t> journalled_generations(const fs::path& prefix);

}  // namespace gpuenv
