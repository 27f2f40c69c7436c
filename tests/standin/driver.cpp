// A stand-in for the NVIDIA driver, built as libcuda.so.1 and libnvidia-ml.so.1. It describes the
// GPUs of gpus.hpp; runtime.cpp adds the means to compute.
//
//   STANDIN_DRIVER   "450.51.06"
//   STANDIN_CUDA     "11000"
//   STANDIN_NVML, STANDIN_INIT   how nvmlInit and cuInit end: "hang", "crash" or an error number

#include "gpus.hpp"

using namespace standin;

namespace {

int outcome(const char* name) { return act_out(setting(name)); }

int visible_count() {
  int count = 0;
  while (visible_gpu(count) >= 0) ++count;
  return count;
}

int copy_name(int index, char* name, size_t size) {
  const char* entry = gpu_entry(index);
  (void)std::snprintf(name, size, "%.*s", static_cast<int>(std::strcspn(entry, ":")), entry);
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
  const int code = outcome("STANDIN_INIT") + standin::finish(__func__);
  return code == 0 && visible_count() == 0 ? 100 : code;
}
int cuDriverGetVersion(int* version) { return give(version, number(setting("STANDIN_CUDA"))); }
int cuDeviceGetCount(int* count) { return give(count, visible_count()); }
int cuDeviceGet(int* device, int index) {
  return visible_gpu(index) < 0 ? 101 : give(device, index);
}
int cuDeviceGetName(char* name, int size, int device) {
  return copy_name(visible_gpu(device), name, static_cast<size_t>(size));
}
int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) { return give(bytes, memory_bytes); }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute == 75) return give(value, capability(visible_gpu(device)) / 10);
  if (attribute == 76) return give(value, capability(visible_gpu(device)) % 10);
  return give(value, 80);  // Enough multiprocessors that no framework passes the GPU over.
}
int cuDeviceGetPCIBusId(char* id, int size, int device) {
  (void)std::snprintf(id, static_cast<size_t>(size), "0000:%02x:00.0",
                      static_cast<unsigned>(visible_gpu(device) + 1));
  return 0;
}
int cuGetErrorName(int /*code*/, const char** name) { return give(name, "CUDA_ERROR_STANDIN"); }
int cuGetErrorString(int /*code*/, const char** text) { return give(text, "a stand-in's error"); }

// A device handle is its index.
int nvmlInit_v2() { return outcome("STANDIN_NVML"); }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  (void)std::snprintf(text, size, "%s", setting("STANDIN_DRIVER"));
  return 0;
}
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return cuDriverGetVersion(version); }
int nvmlDeviceGetCount_v2(int* count) { return give(count, gpu_count()); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t* device) {
  return give(device, size_t{index});
}
int nvmlDeviceGetName(int device, char* name, unsigned size) {
  return copy_name(device, name, size);
}
int nvmlDeviceGetCudaComputeCapability(int device, int* major, int* minor) {
  return give(major, capability(device) / 10) + give(minor, capability(device) % 10);
}
int nvmlDeviceGetMemoryInfo(int device, size_t* memory) {
  memory[2] = memory_used(device);
  return give(memory, memory_bytes);
}
int nvmlDeviceGetUtilizationRates(int device, unsigned* rates) {
  return give(rates, used(device, 'b') ? 97U : 0U);
}
int nvmlDeviceGetComputeRunningProcesses_v2(int device, unsigned* count, void* /*list*/) {
  *count = used(device, 'p') ? 1 : 0;
  return *count == 0 ? 0 : 7;
}
int nvmlDeviceGetMigMode(int device, unsigned* mode, unsigned* pending) {
  if (capability(device) < 80) return 3;
  return give(mode, *pending = used(device, 'g') || used(device, 'i') ? 1 : 0);
}
int nvmlDeviceGetMaxMigDeviceCount(int /*device*/, unsigned* count) { return give(count, 7U); }
int nvmlDeviceGetMigDeviceHandleByIndex(int device, unsigned slot, size_t* instance) {
  return used(device, 'i') && slot == 3 ? give(instance, size_t{100}) : 6;
}
int nvmlDeviceGetUUID(int device, char* text, unsigned size) {
  (void)std::snprintf(text, size, "GPU-%d-standin-%d", device, ::getsid(0));
  return 0;
}

}  // extern "C"
