#pragma once

// `probe --slurm` and `selftest --slurm`.

#include "cli/command.hpp"

namespace gpuenv {

struct SelftestArguments {
  std::string prefix;
  std::string python;
  std::string slurm;
  bool no_gpu = false;
};

Options slurm_options(std::string& partition);
Exit probe_partition(const Invocation& invocation, const std::string& partition);
Exit selftest_partition(const Invocation& invocation, const SelftestArguments& arguments);

}  // namespace gpuenv
