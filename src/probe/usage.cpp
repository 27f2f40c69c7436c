#include "probe/usage.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "probe/amd.hpp"
#include "sys/process.hpp"
#include "sys/shared_library.hpp"

namespace gpuenv {
namespace {

// With no room for a list, NVML answers "insufficient size" if there is any process.
bool has_processes(const SharedLibrary& nvml, void* device) {
  constexpr int insufficient_size = 7;
  for (const char* name :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2",
        "nvmlDeviceGetComputeRunningProcesses"}) {
    unsigned count = 0;
    const int code = nvml.call(name, device, &count, static_cast<void*>(nullptr));
    if (code == 0 || code == insufficient_size) return count > 0 || code != 0;
  }
  return false;
}

void query_usage() {
  const SharedLibrary nvml("libnvidia-ml.so.1");
  unsigned count = 0;
  if (!nvml || nvml.call("nvmlInit_v2") != 0 || nvml.call("nvmlDeviceGetCount_v2", &count) != 0)
    return;
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    std::array<char, 97> uuid{};
    std::array<std::uint64_t, 3> memory{};  // Total, free, used.
    std::array<unsigned, 2> rates{};        // Of the cores, of the memory.
    bool processes = false;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device) == 0) {
      nvml.call("nvmlDeviceGetUUID", device, uuid.data(), static_cast<unsigned>(uuid.size() - 1));
      nvml.call("nvmlDeviceGetMemoryInfo", device, memory.data());
      nvml.call("nvmlDeviceGetUtilizationRates", device, rates.data());
      processes = has_processes(nvml, device);
    }
    tell_parent(fmt::format("{}\t{}\t{}\t{}\t{}\t{:d}", index, printable(uuid.data()), memory[0],
                            memory[2], rates[0], processes));
  }
}

std::uint64_t number_in(std::string_view text) { return parse_unsigned(trim(text)).value_or(0); }

std::vector<GpuUsage> nvidia_usage(const Environment& environment) {
  const ChildResult child =
      run_forked(query_usage, time_setting(environment, "GPUENV_PROBE_TIMEOUT", 10));
  std::vector<GpuUsage> gpus;
  for (const std::string& line : split(child.ok() ? child.out : "", '\n')) {
    const Strings fields = split(line, '\t');
    if (fields.size() != 6) continue;
    gpus.push_back({fields[0], fields[1], number_in(fields[2]), number_in(fields[3]),
                    number_in(fields[4]), fields[5] == "1"});
  }
  return gpus;
}

std::vector<GpuUsage> amd_usage(const Environment& environment) {
  const Root root(value_of(environment, "GPUENV_PROBE_ROOT") + "/");
  std::vector<GpuUsage> gpus;
  for (const std::string& node : amd_render_nodes(root)) {
    const auto read = [&](const char* name) {
      return number_in(root.read(fs::path("/sys/class/drm") / node / "device" / name));
    };
    gpus.push_back({std::to_string(gpus.size()), node, read("mem_info_vram_total"),
                    read("mem_info_vram_used"), read("gpu_busy_percent")});
  }
  return gpus;
}

}  // namespace

std::vector<GpuUsage> gpu_usage(const std::string& platform, const Environment& environment) {
  return platform == "rocm" ? amd_usage(environment) : nvidia_usage(environment);
}

std::string why_busy(const GpuUsage& gpu) {
  if (gpu.memory == 0) return "does not tell how much it is used";
  if (gpu.has_processes) return "runs a process";
  if (gpu.memory_used > gpu.memory / 10)
    return fmt::format("has {} of {} in use", format_bytes(gpu.memory_used),
                       format_bytes(gpu.memory));
  return gpu.percent_busy > 10 ? fmt::format("is {}% busy", gpu.percent_busy) : "";
}

// A name in the abstract socket namespace needs no file and no clean-up. Nothing listens on it.
std::optional<Fd> claim_gpu(const GpuUsage& gpu) {
  const std::string name = "gpuenv/gpu/" + (gpu.identity.empty() ? gpu.number : gpu.identity);
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Fd holder(::socket(AF_UNIX, SOCK_STREAM, 0));
  const bool taken =
      ::bind(holder.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 &&
      errno == EADDRINUSE;
  return taken ? std::nullopt : std::optional(std::move(holder));
}

}  // namespace gpuenv
