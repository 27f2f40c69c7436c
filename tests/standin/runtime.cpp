// The computing half of the stand-in driver, and of a stand-in HIP. "Device" memory is the heap,
// and a launch interprets the PTX that was loaded. It refuses what a real driver would.
//
//   STANDIN_LAUNCH   spoils each launch as a careless caller might: "blocks=7", "threads=64",
//                    "swapped" (the first two arguments) or "sideways" (the grid lies along y)

#include <utility>

#include "gpus.hpp"
#include "ptx.hpp"

using namespace standin;

namespace {

struct Allocation {
  size_t bytes;
  int device;
};

int contexts[64];  // A context is the address of its device's element.
int current = -1;
std::map<std::uintptr_t, Allocation> allocations;
float* newest = nullptr;
// A kernel's fault shows only at the next wait.
int pending = 0;

bool is_hip() { return *setting("STANDIN_AMD") != '\0'; }
int current_gpu() { return visible_gpu(current); }

// -1 unless all the bytes lie in one allocation.
int owner_of(std::uintptr_t address, size_t bytes) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return -1;
  const auto& [start, allocation] = *--after;
  return address - start + bytes <= allocation.bytes ? allocation.device : -1;
}

bool is_allocated(std::uintptr_t address, size_t bytes) {
  return current >= 0 && owner_of(address, bytes) == current;
}

int copy(void* to, const void* from, size_t bytes, const void* on_device) {
  if (!is_allocated(reinterpret_cast<std::uintptr_t>(on_device), bytes)) return 1;
  std::memcpy(to, from, bytes);
  return pending;
}

int report(const ptx::Refusal& refusal) {
  (void)std::fprintf(stderr, "stand-in driver: %s\n", refusal.what());
  return refusal.code;
}

// The stand-in compilers' "cubin" is PTX behind the ELF mark. It needs no compiler, so its version
// does not matter, but it runs only on GPUs of its own major.
int objection_to(const ptx::Module& module, bool native) {
  if (is_hip()) return 0;
  const int gpu = capability(current_gpu());
  if (module.target > gpu || (native && module.target / 10 != gpu / 10)) return 209;
  return !native && module.version > newest_ptx(number(setting("STANDIN_CUDA"))) ? 222 : 0;
}

void spoil(ptx::Launch& launch) {
  const std::string how = setting("STANDIN_LAUNCH");
  const auto value = static_cast<unsigned>(number(how.substr(how.find('=') + 1).c_str()));
  if (how.rfind("blocks=", 0) == 0) launch.grid[0] = value;
  if (how.rfind("threads=", 0) == 0) launch.block[0] = value;
  if (how == "swapped") std::swap(launch.arguments[0], launch.arguments[1]);
  if (how == "sideways") std::swap(launch.grid[0], launch.grid[1]);
}

}  // namespace

extern "C" {

int cuDevicePrimaryCtxRetain(int** context, int device) {
  *context = &contexts[device];
  if (used(visible_gpu(device), 'x')) return 46;
  return used(visible_gpu(device), 'f') ? 2 : finish(__func__);
}
int cuCtxSetCurrent(const int* context) {
  return give(&current, context == nullptr ? -1 : static_cast<int>(context - contexts));
}
int cuCtxSynchronize() { return pending != 0 ? pending : finish(__func__); }
int cuMemGetInfo_v2(size_t* free, size_t* total) {
  return give(free, memory_bytes - memory_used(current_gpu())) + give(total, memory_bytes);
}
int cuMemAlloc_v2(void** memory, size_t bytes) {
  if (current < 0) return 201;
  *memory = newest = static_cast<float*>(std::malloc(bytes));
  allocations[reinterpret_cast<std::uintptr_t>(*memory)] = {bytes, current};
  return finish(__func__);
}
int cuPointerGetAttribute(int* device, int /*attribute*/, std::uintptr_t address) {
  return give(device, owner_of(address, 1));
}
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes, to); }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) {
  return copy(to, from, bytes, from);
}

int cuModuleLoadData(ptx::Module** module, const char* image) {
  if (current < 0) return 201;
  const bool native = std::strncmp(image, "\177ELF", 4) == 0;
  try {
    *module = new ptx::Module(ptx::parse(image + (native ? 4 : 0)));
  } catch (const ptx::Refusal& refusal) {
    return report(refusal);
  }
  const int code = objection_to(**module, native);
  return code != 0 ? code : finish(__func__);
}
int cuModuleGetFunction(ptx::Module** function, ptx::Module* module, const char* name) {
  return module->entry == name ? give(function, module) : 500;
}
int cuLaunchKernel(const ptx::Module* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                   void* /*stream*/, void** arguments, void** /*extra*/) {
  ptx::Launch launch{
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, arguments, is_allocated};
  spoil(launch);
  try {
    ptx::run(*function, launch);
  } catch (const ptx::Refusal& refusal) {
    if (refusal.code == 1) return report(refusal);
    pending = report(refusal);
  }
  return finish(__func__, newest);
}

int hipInit(unsigned /*flags*/) { return *setting("STANDIN_AMD") == '\0' ? 100 : finish(__func__); }
int hipGetDeviceCount(int* count) { return give(count, 1); }
int hipDeviceGetName(char* name, int size, int /*device*/) {
  (void)std::snprintf(name, static_cast<size_t>(size), "%s", setting("STANDIN_AMD"));
  return 0;
}
int hipSetDevice(int device) { return give(&current, device); }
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
