#include "cli/visible_gpus.hpp"

#include <fmt/core.h>

#include "probe/usage.hpp"

namespace gpuenv {
namespace {

struct GpuSelection {
  Strings names;
  std::vector<Fd> claims;
};

Error bad_choice(const std::string& message) {
  return bad_input("usage", message,
                   {"--gpus takes numbers (3,4), UUIDs, idle, or idle:N for N idle GPUs"});
}

bool is_called(const GpuUsage& gpu, const std::string& name) {
  return name == gpu.number || (name.starts_with("GPU-") && gpu.identity.starts_with(name));
}

GpuSelection select_named(const std::string& choice, const std::vector<GpuUsage>& gpus) {
  GpuSelection selection;
  for (const std::string& piece : split(choice, ',')) {
    const auto number = parse_unsigned(trim(piece));
    const std::string name = number ? std::to_string(*number) : std::string(trim(piece));
    if (!number && !name.starts_with("GPU-") && !name.starts_with("MIG-"))
      throw bad_choice(fmt::format("'{}' names no GPU", name));
    // The runtimes take either mistake in silence, and show fewer GPUs or none.
    if (has(selection.names, name)) throw bad_choice(fmt::format("GPU {} is named twice", name));
    const auto gpu =
        std::ranges::find_if(gpus, [&](const GpuUsage& g) { return is_called(g, name); });
    if (gpu == gpus.end() && !gpus.empty() && !name.starts_with("MIG-")) {
      throw bad_input("unknown_gpu", fmt::format("there is no GPU {}", name),
                      {fmt::format("this machine has {}, counted from 0", gpus.size())});
    }
    selection.names.push_back(name);
    if (auto claim = gpu == gpus.end() ? std::nullopt : claim_gpu(*gpu))
      selection.claims.push_back(std::move(*claim));
  }
  return selection;
}

// `wanted` is 0 for all that are idle.
GpuSelection select_idle(size_t wanted, const std::vector<GpuUsage>& gpus,
                         const std::string& variable, const Environment& environment) {
  GpuSelection selection;
  Strings objections;
  const Strings granted = split(value_of(environment, variable), ',');
  for (const GpuUsage& gpu : gpus) {
    if (wanted > 0 && selection.names.size() == wanted) break;
    std::string objection = why_busy(gpu);
    const auto names_it = [&](const std::string& name) {
      return is_called(gpu, std::string(trim(name)));
    };
    if (environment.contains(variable) && std::ranges::none_of(granted, names_it))
      objection = "is not in " + variable;
    if (auto claim = objection.empty() ? claim_gpu(gpu) : std::nullopt) {
      selection.names.push_back(gpu.number);
      selection.claims.push_back(std::move(*claim));
    } else {
      objections.push_back(
          fmt::format("GPU {} {}", gpu.number,
                      objection.empty() ? "was given to another gpuenv run" : objection));
    }
  }
  if (selection.names.size() >= std::max<size_t>(wanted, 1)) return selection;
  if (gpus.empty()) {
    throw Error(Exit::no_gpu, "no_gpu", "--gpus idle finds no GPU", {"gpuenv doctor tells why"});
  }
  objections.emplace_back(wanted > gpus.size() ? "ask for fewer"
                                               : "try later, or name GPUs by number to share them");
  throw Error(Exit::no_gpu, "no_idle_gpu",
              fmt::format("too few GPUs are idle: {} of this machine's {}", selection.names.size(),
                          gpus.size()),
              objections);
}

}  // namespace

std::vector<Fd> make_visible(const std::string& choice, const std::string& platform,
                             Environment& environment) {
  const std::string variable = platform == "rocm" ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  const bool counted = choice.starts_with("idle:");
  const size_t wanted = counted ? parse_unsigned(choice.substr(5)).value_or(0) : 0;
  if (counted && wanted == 0) throw bad_choice(fmt::format("'{}' asks for no GPU", choice));
  const std::vector<GpuUsage> gpus = gpu_usage(platform, environment);
  GpuSelection selection = counted || choice == "idle"
                               ? select_idle(wanted, gpus, variable, environment)
                               : select_named(choice, gpus);
  if (platform == "rocm") {
    // HIP would apply these on top of ROCr's list.
    for (const char* name : {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"})
      environment.erase(name);
  } else {
    environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";  // So that CUDA counts as nvidia-smi does.
  }
  environment[variable] = join(selection.names, ",");
  return std::move(selection.claims);
}

}  // namespace gpuenv
