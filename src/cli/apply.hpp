#pragma once

// `apply`, which `add`, `drop` and `update` go through for a prefix that holds only libraries.

#include "cli/chosen_plan.hpp"

namespace gpuenv {

struct ApplyArguments {
  RequestArguments request;
  LockArguments lock;
  std::string prefix;
  std::string jobs;
  bool dry_run = false;
  bool yes = false;
  bool no_selftest = false;
  bool require_gpu = false;
  Strings set;
  Strings unset;
  bool install_framework = false;
  bool hook = false;
  std::string jupyter_kernel;
  Strings modulefiles;
  bool drop_unfinished = false;
};

Exit run_apply(const Invocation& invocation, const ApplyArguments& given);

}  // namespace gpuenv
