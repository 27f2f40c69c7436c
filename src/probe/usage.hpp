#pragma once

// Which GPUs are in use now.

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct GpuUsage {
  std::string number;    // As nvidia-smi or ROCr counts.
  std::string identity;  // NVIDIA's UUID, or AMD's render node.
  std::uint64_t memory = 0;
  std::uint64_t memory_used = 0;
  std::uint64_t percent_busy = 0;
  bool has_processes = false;
};

// Empty if the driver does not answer. `platform` is "cuda" or "rocm".
std::vector<GpuUsage> gpu_usage(const std::string& platform, const Environment& environment);

// Why the GPU is not idle; empty if it is. A tenth of the memory and of the time is allowed, for
// the driver's own share and a desktop.
std::string why_busy(const GpuUsage& gpu);

// Marks a GPU as taken, for every gpuenv on this machine, while the result or a program that
// inherits it lives. That covers the seconds before a new job shows in the driver. Empty if
// another holds it.
std::optional<Fd> claim_gpu(const GpuUsage& gpu);

}  // namespace gpuenv
