#pragma once

#include "base/environment.hpp"
#include "model/catalog.hpp"

namespace gpuenv {

struct ProbeOptions {
  bool driver = true;     // Look at the driver and the GPUs.
  bool compiler = false;  // Ask g++ for its version.
  bool thorough = false;  // Also start libcuda, and ask installed libraries about themselves.
  bool libraries = true;  // Look for installed toolkits and libraries.
};

// Describes this machine. It never fails on the machine's account: what cannot be found out is
// listed in `problems`. GPUENV_PROBE_ROOT names a folder to read in place of "/", and
// GPUENV_PROBE_TIMEOUT the seconds that each question to the driver may take.
Machine probe(const Environment& environment, const Catalog& catalog, ProbeOptions options);

// Adds what the catalog knows of an NVIDIA GPU to what the driver told.
void identify(Gpu& gpu, const Catalog& catalog);

// The version in the first line of /proc/driver/nvidia/version.
Version parse_kernel_module_version(std::string_view text);

}  // namespace gpuenv
