#include "selftest/rtc.hpp"

#include <fmt/core.h>

#include "selftest/sources.hpp"
#include "selftest/vendor.hpp"

namespace gpuenv {
namespace {

std::string fetch(const Vendor& call, void* program, api::Function<int(void*, size_t*)> get_size,
                  api::Function<int(void*, char*)> get) {
  size_t size = 0;
  call(get_size, program, &size);
  std::string bytes(size, '\0');
  if (size > 0) call(get, program, bytes.data());
  return bytes;
}

}  // namespace

Version nvrtc_version(const std::string& soname) {
  int major = 0;
  int minor = 0;
  Vendor{soname}(api::nvrtcVersion, &major, &minor);
  return Version(fmt::format("{}.{}", major, minor));
}

std::string compile_kernel(const std::string& soname, const std::string& target) {
  const Vendor call(soname);
  const bool hip = soname.starts_with("libhiprtc");
  const std::string source = source_text("kernel.cu");
  const std::string option = (hip ? "--offload-arch=" : "--gpu-architecture=") + target;
  std::vector<const char*> options;
  if (!target.empty()) options.push_back(option.c_str());
  // From 12.9 on NVRTC would start the driver, and answer from its cache without compiling.
  if (!hip && nvrtc_version(soname) >= Version("12.9")) options.push_back("--no-cache");
  void* program = call.create(hip ? api::hiprtcCreateProgram : api::nvrtcCreateProgram,
                              source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  if (const int code = call.status(hip ? api::hiprtcCompileProgram : api::nvrtcCompileProgram,
                                   program, static_cast<int>(options.size()), options.data())) {
    const std::string log =
        fetch(call, program, hip ? api::hiprtcGetProgramLogSize : api::nvrtcGetProgramLogSize,
              hip ? api::hiprtcGetProgramLog : api::nvrtcGetProgramLog);
    throw failure("compile_failed",
                  fmt::format("the kernel does not compile for {} (error {}): {}", target, code,
                              join(words(log.substr(0, log.find('\0'))), " ").substr(0, 400)));
  }
  const bool ptx = target.starts_with("compute_");
  std::string code = hip   ? fetch(call, program, api::hiprtcGetCodeSize, api::hiprtcGetCode)
                     : ptx ? fetch(call, program, api::nvrtcGetPTXSize, api::nvrtcGetPTX)
                           : fetch(call, program, api::nvrtcGetCUBINSize, api::nvrtcGetCUBIN);
  if (!contains(code, "gpuenv_kernel"))
    throw failure("compile_failed", "the compiler's output lacks the kernel");
  if (ptx) code.erase(std::min(code.find('\0'), code.size()));
  return code;
}

}  // namespace gpuenv
