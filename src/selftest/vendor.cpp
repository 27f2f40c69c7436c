#include "selftest/vendor.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

// HIP uses the same numbers, where it has the error at all.
std::string_view explain_driver_error(int code) {
  switch (code) {
    case api::kCUDA_ERROR_STUB_LIBRARY:
      return "this libcuda is a stub for linking. Take the 'stubs' folder off LD_LIBRARY_PATH";
    case api::kcudaErrorInsufficientDriver:
      return "the driver is too old for these libraries. Plan again on this machine, or ask for a "
             "newer driver";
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

constexpr std::string_view full = "the GPU's memory is full";

// Empty if the error does not say that the GPU is busy.
std::string_view busy_driver(std::string_view function, int code) {
  constexpr std::string_view taken = "the GPU is busy, probably in exclusive mode";
  switch (code) {
    case api::kCUDA_ERROR_OUT_OF_MEMORY:
      return full;
    case api::kCUDA_ERROR_INVALID_DEVICE:  // Older drivers refuse a second context with this.
      return function == api::cuDevicePrimaryCtxRetain.name ? taken : "";
    case api::kCUDA_ERROR_DEVICE_UNAVAILABLE:
    case api::kCUDA_ERROR_CONTEXT_ALREADY_IN_USE:
      return taken;
    case api::kCUDA_ERROR_MPS_MAX_CLIENTS_REACHED:
    case api::kCUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED:
      return "the GPU is busy: its MPS server takes no more clients";
    default:
      return "";
  }
}

std::string_view busy_library(std::string_view function, int code) {
  constexpr std::pair<std::string_view, int> allocation_failures[] = {
      {"cublas", api::kCUBLAS_STATUS_ALLOC_FAILED},
      {"cudnn", api::kCUDNN_STATUS_ALLOC_FAILED},
      {"cudnn", api::kCUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED},
      {"cufft", api::kCUFFT_ALLOC_FAILED},
      {"curand", api::kCURAND_STATUS_ALLOCATION_FAILED},
      {"cusolver", api::kCUSOLVER_STATUS_ALLOC_FAILED},
      {"cusparse", api::kCUSPARSE_STATUS_ALLOC_FAILED}};
  for (const auto& [library, failure] : allocation_failures) {
    if (function.starts_with(library) && code == failure) return full;
  }
  return "";
}

std::string_view explain_library_error(std::string_view function) {
  return function.starts_with("nccl")
             ? "NCCL_DEBUG=WARN makes NCCL say why. In a container, /dev/shm is often too small"
             : "this release may not support the GPU or the driver. Plan again on this machine";
}

}  // namespace

CallError::CallError(const std::string& call, std::string_view cause, int status, bool busy)
    : Error(failure("call_failed", fmt::format("{}: {}", call, cause))),
      call(call),
      status(status),
      busy(busy) {}

Vendor::Vendor(const std::string& soname, Kind kind)
    : library_(soname), soname_(soname), kind_(kind) {
  if (!library_) throw failure("cannot_open", library_.error());
}

void Vendor::fail(const char* function, int code) const {
  const bool driver = kind_ == Kind::driver;
  const std::string call = fmt::format("{} gave error {}", function, code);
  const std::string_view busy = driver ? busy_driver(function, code) : busy_library(function, code);
  if (!busy.empty()) throw CallError(call, busy, code, true);
  throw CallError(call, driver ? explain_driver_error(code) : explain_library_error(function), code,
                  false);
}

void Vendor::fail_missing(const char* function) const {
  throw failure("no_function", fmt::format("{} has no function {}", soname_, function));
}

}  // namespace gpuenv
