#pragma once

// What `apply` does beyond the libraries: Python, hooks, modulefiles and kernels. These steps
// follow the atomic switch and are no part of it; each can be run again.

#include <optional>

#include "cli/chosen_plan.hpp"
#include "prefix/prefix.hpp"
#include "python/interpreter.hpp"

namespace gpuenv {

struct ApplyArguments {
  RequestArguments request;
  LockArguments lock;
  std::string prefix;
  std::string jobs;
  bool dry_run = false;
  bool no_selftest = false;
  bool require_gpu = false;
  Strings set;
  Strings unset;
  bool install_framework = false;
  bool hook = false;
  std::string jupyter_kernel;
  Strings modulefiles;
};

Options extras_options(ApplyArguments& arguments);

struct Action {
  std::string verb;
  std::string subject;
};

class Extras {
 public:
  // Throws if a step plainly cannot succeed, so that this is known before any download.
  Extras(const Invocation& invocation, const ApplyArguments& arguments, const Prefix& prefix,
         const Lock& lock);

  // For a dry run.
  [[nodiscard]] std::vector<Action> actions() const;
  // Adds its keys to `json`, and returns a sentence for each step.
  Strings carry_out(const Generation& generation, JsonOut& json) const;

 private:
  void claim_outpost(const fs::path& file) const;
  void prepare_python();
  void prepare_kernel();
  JsonOut install_frameworks(const Generation& generation, Strings& done) const;

  const Invocation& invocation_;
  const ApplyArguments& arguments_;
  const Prefix& prefix_;
  const Lock& lock_;
  std::optional<PythonSource> python_source_;
  std::vector<Strings> pip_calls_;
  std::vector<fs::path> modulefiles_;
  fs::path kernel_;
  fs::path python_;  // The prefix's, else that of --python.
};

// Warns where a modulefile cannot follow the prefix, since the switch itself has succeeded.
Strings follow_with_modulefiles(const Prefix& prefix, const Output& output);

}  // namespace gpuenv
