#pragma once

// `probe --slurm` and `selftest --slurm`.

#include "cli/command.hpp"

namespace gpuenv {

Options slurm_options();
Exit probe_partition(const Invocation& invocation);
Exit selftest_partition(const Invocation& invocation);

}  // namespace gpuenv
