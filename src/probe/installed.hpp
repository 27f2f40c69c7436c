#pragma once

// Finds the toolkits and GPU libraries that a machine already has.

#include <chrono>

#include "base/environment.hpp"
#include "model/catalog.hpp"
#include "probe/root.hpp"

namespace gpuenv {

// Fills `libraries` from the usual places: the CUDA variables, nvcc on PATH,
// LD_LIBRARY_PATH, /usr/local/cuda*, the loader's cache and an active conda environment. It reads
// only names and ELF headers, and passes over gpuenv's own prefixes.
void find_installed(Machine& machine, const Root& root, const Environment& environment,
                    const Catalog& catalog);

// Asks each CUDA runtime, cuDNN and ptxas, in a child, for what its name does not tell: its
// version, and the CUDA that it was built for. NCCL has both in its text.
void question_installed(Machine& machine, const Root& root, std::chrono::milliseconds limit);

// Fills `toolkits`, and marks each toolkit's files with its version.
void settle_toolkits(Machine& machine, const Catalog& catalog);

// The version at the end of a library's file name: 10.1.243 in libcudart.so.10.1.243.
Version version_in_name(const std::string& name);
// The same for a libcuda. WSL's libcuda.so.1.1 and the stubs carry no driver number.
Version driver_in_name(const fs::path& library);

// Whether it is a file of one of gpuenv's own generations.
bool lies_in_a_prefix(const std::string& path);

}  // namespace gpuenv
