#include "selftest/device.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"

namespace gpuenv {

Runtime::Runtime(const std::string& soname)
    : call_(soname, Vendor::Kind::driver), hip_(!soname.starts_with("libcuda")) {
  const auto start = hip_ ? api::hipInit : api::cuInit;
  const int code = call_.status(start, 0);
  // With no GPU, HIP says "invalid device" in some releases.
  if (code == api::kCUDA_ERROR_NO_DEVICE || (hip_ && code == api::khipErrorInvalidDevice)) return;
  if (code != 0) call_.fail(start.name, code);
  call_(hip_ ? api::hipGetDeviceCount : api::cuDeviceGetCount, &count_);
}

namespace {

int device_at(const Runtime& runtime, int index) {
  int device = index;
  if (!runtime.is_hip()) runtime.call()(api::cuDeviceGet, &device, index);
  return device;
}

}  // namespace

std::string Runtime::device_name(int index) const {
  std::array<char, 257> name{};
  call_(hip_ ? api::hipDeviceGetName : api::cuDeviceGetName, name.data(), name.size() - 1,
        device_at(*this, index));
  return name.data();
}

Version Runtime::capability(int index) const {
  if (hip_) return {};
  int major = 0;
  int minor = 0;
  call_(api::cuDeviceGetAttribute, &major, api::kCU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        device_at(*this, index));
  call_(api::cuDeviceGetAttribute, &minor, api::kCU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        device_at(*this, index));
  return Version(fmt::format("{}.{}", major, minor));
}

Version Runtime::cuda_version() const {
  int version = 0;
  if (!hip_) call_(api::cuDriverGetVersion, &version);
  return version_from_cuda_int(version);
}

Device::Device(const Runtime& runtime, int index) : runtime_(runtime), index_(index) {
  if (!is_hip())
    context_ = runtime.call().create(api::cuDevicePrimaryCtxRetain, device_at(runtime, index));
  make_current();
}

void Device::make_current() const {
  if (is_hip()) return runtime_.call()(api::hipSetDevice, index_);
  runtime_.call()(api::cuCtxSetCurrent, context_);
}

std::string Device::shortage() const {
  constexpr size_t enough = size_t{1} << 30U;
  const auto ask = is_hip() ? api::hipMemGetInfo : api::cuMemGetInfo_v2;
  size_t free = 0;
  size_t total = 0;
  if (!runtime_.call().has(ask) || runtime_.call().status(ask, &free, &total) != 0 ||
      free >= std::min(enough, total / 2))
    return "";
  return fmt::format("only {} of the GPU's memory is free", format_bytes(free));
}

void* Device::allocate(size_t bytes) const {
  return runtime_.call().create(is_hip() ? api::hipMalloc : api::cuMemAlloc_v2,
                                std::max<size_t>(bytes, 16));
}

void* Device::upload_bytes(const void* from, size_t bytes) const {
  void* to = allocate(bytes);
  runtime_.call()(is_hip() ? api::hipMemcpyHtoD : api::cuMemcpyHtoD_v2, to, from, bytes);
  return to;
}

void Device::download_bytes(void* to, void* from, size_t bytes) const {
  runtime_.call()(is_hip() ? api::hipDeviceSynchronize : api::cuCtxSynchronize);
  runtime_.call()(is_hip() ? api::hipMemcpyDtoH : api::cuMemcpyDtoH_v2, to, from, bytes);
}

void Device::launch(const std::string& image, const char* kernel, unsigned blocks, unsigned threads,
                    std::vector<void*> arguments) const {
  const Vendor& call = runtime_.call();
  void* module =
      call.create(is_hip() ? api::hipModuleLoadData : api::cuModuleLoadData, image.c_str());
  void* function =
      call.create(is_hip() ? api::hipModuleGetFunction : api::cuModuleGetFunction, module, kernel);
  call(is_hip() ? api::hipModuleLaunchKernel : api::cuLaunchKernel, function, blocks, 1, 1, threads,
       1, 1, 0, nullptr, arguments.data(), nullptr);
}

}  // namespace gpuenv
