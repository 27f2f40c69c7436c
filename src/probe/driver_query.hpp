#pragma once

// Asks the NVIDIA driver's libraries. Each is opened in a child process with a time limit, so a
// wedged or crashing driver costs only an entry in `problem`.

#include <chrono>
#include <string>
#include <vector>

#include "model/machine.hpp"

namespace gpuenv {

struct DriverAnswer {
  std::string library;  // The file that answered; empty if there is none.
  Version driver;
  Version cuda;
  std::vector<Gpu> gpus;
  std::string problem;
  Strings empty_mig;  // The numbers of the GPUs that have MIG on and no instance.
};

DriverAnswer ask_nvml(std::chrono::milliseconds limit);
// With `list_gpus` it also initialises the driver, which is slow.
DriverAnswer ask_libcuda(std::chrono::milliseconds limit, bool list_gpus);

// Why CUDA cannot use the GPUs of `empty_mig`, and the remedy; empty if there are none.
std::string mig_problem(const DriverAnswer& nvml);

}  // namespace gpuenv
