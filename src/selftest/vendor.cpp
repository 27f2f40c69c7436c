#include "selftest/vendor.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

// HIP uses the same numbers, where it has the error at all.
std::string_view explain_driver_error(int code) {
  switch (code) {
    case api::kCUDA_ERROR_OUT_OF_MEMORY:
      return "the GPU's memory is full. Wait for its other jobs, or choose another GPU with "
             "CUDA_VISIBLE_DEVICES";
    case api::kCUDA_ERROR_STUB_LIBRARY:
      return "this libcuda is a stub for linking. Take the 'stubs' folder off LD_LIBRARY_PATH";
    case api::kcudaErrorInsufficientDriver:
      return "the driver is too old for these libraries. Plan again on this machine, or ask for a "
             "newer driver";
    case api::kCUDA_ERROR_DEVICE_UNAVAILABLE:
    case api::kCUDA_ERROR_INVALID_DEVICE:
      return "the GPU is busy, probably in exclusive mode. Wait, or choose another GPU with "
             "CUDA_VISIBLE_DEVICES";
    case api::kCUDA_ERROR_NO_DEVICE:
      return "the driver sees no GPU. Check the device files' permissions; under WSL2, remove any "
             "Linux driver package";
    case api::kCUDA_ERROR_INVALID_IMAGE:
    case api::kCUDA_ERROR_NO_BINARY_FOR_GPU:
      return "there is no code for this GPU. Plan again on this machine, or with --gpu";
    case api::kCUDA_ERROR_INVALID_PTX:
    case api::kCUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      return "the driver cannot compile this PTX, as it is older than the toolkit. Use a newer "
             "driver, or --with cuda-compat";
    case api::kCUDA_ERROR_JIT_COMPILER_NOT_FOUND:
      return "the driver's libnvidia-ptxjitcompiler is missing. Ask for the whole driver to be "
             "installed or mounted";
    case api::kCUDA_ERROR_SYSTEM_NOT_READY:
      return "the system is not ready. Ask an administrator to start the fabric manager of the "
             "driver's version";
    case api::kCUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
      return "libcuda does not match the kernel module. Reboot after a driver update, or take a "
             "'compat' folder off LD_LIBRARY_PATH";
    case api::kCUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "a forward-compatibility libcuda is loaded, which this GPU may not use. Take the "
             "'compat' folder off LD_LIBRARY_PATH";
    case api::kCUDA_ERROR_UNKNOWN:
      return "the driver is in a bad state, as after a suspend. Ask for nvidia_uvm to be reloaded, "
             "or reboot";
    default:
      return "see the kernel's log (dmesg) for the driver's own words";
  }
}

}  // namespace

Vendor::Vendor(const std::string& soname, Kind kind)
    : library_(soname), soname_(soname), kind_(kind) {
  if (!library_) throw failure("cannot_open", library_.error());
}

void Vendor::fail(const char* function, int code) const {
  const std::string_view cause =
      kind_ == Kind::driver
          ? explain_driver_error(code)
          : "the GPU may be full, or this release may not support the GPU or the driver. "
            "Free the GPU, or plan again on this machine";
  throw failure("call_failed", fmt::format("{} gave error {}: {}", function, code, cause));
}

void Vendor::fail_missing(const char* function) const {
  throw failure("no_function", fmt::format("{} has no function {}", soname_, function));
}

}  // namespace gpuenv
