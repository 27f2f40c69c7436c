#include "probe/driver_query.hpp"

#include <fmt/core.h>

#include <array>
#include <map>

#include "sys/process.hpp"
#include "sys/shared_library.hpp"

namespace gpuenv {
namespace {

// A child reports each fact as a line of tab-separated fields as soon as it has it, so what it
// learnt before a hang still counts.
void tell(const Strings& fields) { tell_parent(join(fields, "\t")); }

void tell_gpu(const char* name, int major, int minor, std::uint64_t memory) {
  tell({"gpu", printable(name), major > 0 ? fmt::format("{}.{}", major, minor) : "",
        std::to_string(memory)});
}

void tell_error(std::string_view call, int code, const std::map<int, std::string_view>& meanings) {
  const auto meaning = meanings.find(code);
  tell({"problem",
        fmt::format("{} gave error {}{}{}", call, code, meaning == meanings.end() ? "" : ": ",
                    meaning == meanings.end() ? "" : meaning->second)});
}

// Any answer but "not found" may mean an instance.
bool has_empty_mig(const SharedLibrary& nvml, void* device) {
  constexpr unsigned enabled = 1;
  constexpr int not_found = 6;
  unsigned mode = 0;
  unsigned pending = 0;
  unsigned slots = 0;
  if (nvml.call("nvmlDeviceGetMigMode", device, &mode, &pending) != 0 || mode != enabled ||
      nvml.call("nvmlDeviceGetMaxMigDeviceCount", device, &slots) != 0)
    return false;
  for (unsigned slot = 0; slot < slots; ++slot) {
    void* instance = nullptr;
    if (nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", device, slot, &instance) != not_found)
      return false;
  }
  return true;
}

void query_nvml() {
  const SharedLibrary nvml("libnvidia-ml.so.1");
  if (!nvml) return;
  tell({"library", nvml.file()});
  if (const int code = nvml.call("nvmlInit_v2")) {
    tell_error(
        "nvmlInit", code,
        {{4, "no permission to use the GPU"},
         {9, "the driver is not loaded"},
         {18, "the driver's libraries and its kernel module differ; a reboot often mends it"}});
    return;
  }
  std::array<char, 97> text{};
  const unsigned length = text.size() - 1;
  if (nvml.call("nvmlSystemGetDriverVersion", text.data(), length) == 0)
    tell({"driver", text.data()});
  int cuda = 0;
  if (nvml.call("nvmlSystemGetCudaDriverVersion_v2", &cuda) == 0) {
    tell({"cuda", version_from_cuda_int(cuda).text()});
  }
  unsigned count = 0;
  nvml.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    if (const int code = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device)) {
      tell_error(fmt::format("GPU {}", index), code,
                 {{4, "no permission to use it"}, {15, "it has fallen off the bus"}});
      continue;
    }
    int major = 0;
    int minor = 0;
    std::array<std::uint64_t, 3> memory{};  // Total, free, used.
    text = {};
    nvml.call("nvmlDeviceGetName", device, text.data(), length);
    nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
    nvml.call("nvmlDeviceGetMemoryInfo", device, memory.data());
    tell_gpu(text.data(), major, minor, memory[0]);
    if (has_empty_mig(nvml, device)) tell({"empty_mig", std::to_string(index)});
  }
}

void query_libcuda(bool list_gpus) {
  constexpr int no_device = 100;
  constexpr int major_attribute = 75;
  constexpr int minor_attribute = 76;
  const SharedLibrary cuda("libcuda.so.1");
  if (!cuda) return;
  tell({"library", cuda.file()});
  int version = 0;
  if (cuda.call("cuDriverGetVersion", &version) == 0)
    tell({"cuda", version_from_cuda_int(version).text()});
  if (!list_gpus) return;
  if (const int code = cuda.call("cuInit", 0U)) {
    if (code == no_device) return;
    tell_error("cuInit", code,
               {{34, "this libcuda is a stub for linking, not a driver"},
                {802, "the system is not ready; is the fabric manager running?"},
                {803, "libcuda does not match the kernel module"},
                {804, "a forward-compatibility libcuda is loaded, which this GPU may not use"}});
    return;
  }
  int count = 0;
  cuda.call("cuDeviceGetCount", &count);
  for (int index = 0; index < count; ++index) {
    int device = 0;
    int major = 0;
    int minor = 0;
    size_t memory = 0;
    std::array<char, 257> name{};
    if (cuda.call("cuDeviceGet", &device, index) != 0) continue;
    cuda.call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    cuda.call("cuDeviceGetAttribute", &major, major_attribute, device);
    cuda.call("cuDeviceGetAttribute", &minor, minor_attribute, device);
    cuda.call("cuDeviceTotalMem_v2", &memory, device);
    tell_gpu(name.data(), major, minor, memory);
  }
}

DriverAnswer collect(const ChildResult& child, std::string_view title) {
  DriverAnswer answer;
  const auto version = [](const std::string& text) {
    return Version::parse(text).value_or(Version());
  };
  for (const std::string& line : split(child.out, '\n')) {
    Strings fields = split(line, '\t');
    fields.resize(4);
    if (fields[0] == "library") answer.library = fields[1];
    if (fields[0] == "driver") answer.driver = version(fields[1]);
    if (fields[0] == "cuda") answer.cuda = version(fields[1]);
    if (fields[0] == "problem") answer.problem = fmt::format("{}: {}", title, fields[1]);
    if (fields[0] == "empty_mig") answer.empty_mig.push_back(fields[1]);
    if (fields[0] == "gpu") {
      answer.gpus.push_back({fields[1], version(fields[2]), parse_unsigned(fields[3]).value_or(0)});
    }
  }
  if (!child.ok()) answer.problem = fmt::format("{} {}", title, describe_end(child));
  return answer;
}

}  // namespace

DriverAnswer ask_nvml(std::chrono::milliseconds limit) {
  return collect(run_forked(query_nvml, limit), "NVML");
}

DriverAnswer ask_libcuda(std::chrono::milliseconds limit, bool list_gpus) {
  return collect(run_forked([&] { query_libcuda(list_gpus); }, limit), "libcuda");
}

std::string mig_problem(const DriverAnswer& nvml) {
  if (nvml.empty_mig.empty()) return "";
  return fmt::format(
      "MIG is on for GPU {}, and CUDA has no instance to use there; ask the scheduler for one, or "
      "an administrator to create one (nvidia-smi mig -cgi) or turn MIG off (nvidia-smi -mig 0)",
      enumerate(nvml.empty_mig));
}

}  // namespace gpuenv
