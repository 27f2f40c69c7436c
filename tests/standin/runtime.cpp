// The computing half of the stand-in driver, and of a stand-in HIP. "Device" memory is the heap,
// and a launch does the test kernel's work on the CPU. It refuses what a real driver would.

#include "faults.hpp"

using standin::finish;
using standin::give;
using standin::number;
using standin::setting;

namespace {

bool context_is_current = false;

}  // namespace

extern "C" {

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &context_is_current;
  return finish(__func__);
}
int cuCtxSetCurrent(void* context) { return give(&context_is_current, context != nullptr); }
int cuCtxSynchronize() { return finish(__func__); }
int cuMemAlloc_v2(void** memory, size_t bytes) {
  *memory = std::malloc(bytes);
  return context_is_current ? finish(__func__) : 201;
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

// The stand-in NVRTC marks its PTX with its own version.
int cuModuleLoadData(const void** module, const char* image) {
  const char* made_by = std::strstr(image, "// CUDA ");
  if (made_by != nullptr && number(made_by + 8) > number(setting("STANDIN_CUDA"))) return 222;
  *module = image;
  return finish(__func__);
}
int cuModuleGetFunction(const void** function, const char* module, const char* name) {
  *function = std::strstr(module, name);
  return *function == nullptr ? 500 : 0;
}
int cuLaunchKernel(void* /*function*/, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                   unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                   void* /*stream*/, void** arguments, void** /*extra*/) {
  const float* x = *static_cast<float**>(arguments[0]);
  float* y = *static_cast<float**>(arguments[1]);
  const unsigned count = *static_cast<unsigned*>(arguments[2]);
  for (unsigned i = 0; i < blocks * threads && i < count; ++i)
    y[i] = 2 * x[i] + static_cast<float>(i);
  return finish(__func__, y + count - 1);
}

int hipInit(unsigned /*flags*/) { return *setting("STANDIN_AMD") == '\0' ? 100 : finish(__func__); }
int hipGetDeviceCount(int* count) { return give(count, 1); }
int hipDeviceGetName(char* name, int size, int /*device*/) {
  (void)std::snprintf(name, static_cast<size_t>(size), "%s", setting("STANDIN_AMD"));
  return 0;
}
int hipSetDevice(int /*device*/) { return give(&context_is_current, true); }
int hipRuntimeGetVersion(int* version) { return give(version, 60342134); }

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is being declared.
#define SAME_AS(name, original) decltype(original) name __attribute__((alias(#original)))
SAME_AS(hipDeviceSynchronize, cuCtxSynchronize);
SAME_AS(hipMalloc, cuMemAlloc_v2);
SAME_AS(hipMemcpyHtoD, cuMemcpyHtoD_v2);
SAME_AS(hipMemcpyDtoH, cuMemcpyDtoH_v2);
SAME_AS(hipModuleLoadData, cuModuleLoadData);
SAME_AS(hipModuleGetFunction, cuModuleGetFunction);
SAME_AS(hipModuleLaunchKernel, cuLaunchKernel);

}  // extern "C"
