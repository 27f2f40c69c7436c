#pragma once

#include "cli/command.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// Narrows the environment to the GPUs of `run --gpus`: numbers, UUIDs, "idle" or "idle:N". Returns
// the claims on them, which the program is to inherit.
std::vector<Fd> make_visible(const std::string& choice, const std::string& platform,
                             Environment& environment);

}  // namespace gpuenv
