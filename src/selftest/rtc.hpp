#pragma once

// Compiles the test kernel at run time. For the self-test's children.

#include <string>

#include "base/version.hpp"

namespace gpuenv {

Version nvrtc_version(const std::string& soname);

// `target` is "compute_70" for PTX, "sm_70" for a cubin (from NVRTC 11.1), "gfx90a" for hipRTC, or
// empty for hipRTC and the current GPU. Throws with the compiler's log.
std::string compile_kernel(const std::string& soname, const std::string& target);

}  // namespace gpuenv
