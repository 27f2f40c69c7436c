#pragma once

// One real operation of each math library on a GPU, compared with the CPU's answer. For the
// self-test's children.

#include <string>
#include <vector>

#include "selftest/device.hpp"

namespace gpuenv {

struct MathCheck {
  std::string component;
  // Returns what was done; throws if it failed.
  std::string (*run)(const Device&, const Vendor&);
};

const std::vector<MathCheck>& math_checks();

std::string check_cudnn(const Device& device, const Vendor& call);
std::string check_miopen(const Device& device, const Vendor& call);
// NCCL's or RCCL's, with one rank for each GPU.
std::string check_all_reduce(const std::vector<Device>& devices, const Vendor& call);

}  // namespace gpuenv
