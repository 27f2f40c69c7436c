#pragma once

#include <filesystem>

namespace gpuenv {

// The cores that this process may use: its affinity, capped by the CPU quotas of its cgroup and of
// that cgroup's ancestors. `root` stands for "/".
unsigned usable_cores(const std::filesystem::path& root = "/");

}  // namespace gpuenv
