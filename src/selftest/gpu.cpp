#include <fmt/core.h>

#include "probe/driver_query.hpp"
#include "selftest/math.hpp"
#include "selftest/sources.hpp"
#include "selftest/stages.hpp"

namespace gpuenv {
namespace {

// The components that have a check and that the prefix holds.
Strings math_components(const Bench& bench) {
  Strings components;
  for (const MathCheck& check : math_checks()) {
    if (!bench.soname(check.component).empty()) components.push_back(check.component);
  }
  return components;
}

// `device` is a child's "7.0 Tesla V100". One GPU's checks run in turn, so as not to fill it.
std::vector<Check> check_device(const Bench& bench, const std::string& runtime, size_t index,
                                const std::string& device) {
  const Lock& lock = bench.subject.lock;
  const std::string number = std::to_string(index);
  const auto name = [&](const std::string& check) {
    return fmt::format("{} on GPU {} ({})", check, index, device.substr(device.find(' ') + 1));
  };
  const Version capability = Version::parse(device.substr(0, device.find(' '))).value_or(Version());
  const Version target = lock.versions.contains("cuda")
                             ? bench.target_for(lock.versions.at("cuda"), capability)
                             : Version();
  const std::string compiler = bench.soname(lock.platform == "rocm" ? "hiprtc" : "nvrtc");
  std::vector<Check> checks{
      bench.ask({"kernel", runtime, number, compiler, target.text()}).check("gpu", name("kernel"))};
  for (const std::string& component : math_components(bench)) {
    checks.push_back(
        checks.front().status == Status::passed
            ? bench.ask({"math", runtime, number, component, bench.soname(component)})
                  .check("gpu", name(component))
            : Check{name(component), "gpu", Status::not_run, "the kernel failed on this GPU"});
  }
  return checks;
}

// A driver that sees no GPU is at fault only if the machine has one that nobody hid.
Answer find_devices(const Bench& bench, const std::string& runtime) {
  const Subject& subject = bench.subject;
  if (!subject.use_gpu) return {{{"not_run", "--no-gpu was given"}}};
  if (runtime.empty())
    return {{{"not_run", "the prefix holds no HIP runtime; try the framework with --python"}}};
  Answer answer = bench.ask({"devices", runtime});
  if (answer.has("device") || answer.has("failed") || answer.has("not_run")) return answer;
  const bool hidden = subject.environment.contains("CUDA_VISIBLE_DEVICES");
  if (subject.lock.platform == "cuda" && !hidden &&
      !ask_nvml(std::chrono::seconds(10)).gpus.empty()) {
    return {
        {{"failed",
          "cuInit gave error 100: libcuda sees no GPU, although NVML does. Check the device files' "
          "permissions; under WSL2, remove any Linux driver package"}}};
  }
  return {{{"not_run", hidden ? "CUDA_VISIBLE_DEVICES leaves no GPU (error 100)"
                              : "the driver sees no GPU (error 100)"}}};
}

Check check_framework(const Bench& bench, const std::string& name) {
  return Bench::read_answer(bench.run({bench.subject.python, "-c",
                                       source_text("framework_check.py"), name, "gpu"}))
      .check("gpu", name);
}

}  // namespace

void add_gpu_checks(Report& report, const Bench& bench) {
  const Subject& subject = bench.subject;
  const std::string runtime =
      subject.lock.platform == "rocm" ? bench.soname("hip") : "libcuda.so.1";
  const Answer found = find_devices(bench, runtime);
  const auto add = [&](const std::vector<Check>& checks) {
    report.checks.insert(report.checks.end(), checks.begin(), checks.end());
  };
  if (found.has("failed")) add({found.check("gpu", "driver")});
  report.no_gpu = found.has("failed") ? "" : found.get("not_run");
  const std::string reason = found.has("failed") ? "the driver failed" : report.no_gpu;

  if (reason.empty()) {
    Jobs jobs;
    for (auto [device, last] = found.facts.equal_range("device"); device != last; ++device) {
      jobs.emplace_back([&, index = jobs.size(), text = device->second] {
        return check_device(bench, runtime, index, text);
      });
    }
    add(run_jobs(jobs, usable_cores()));
  } else {
    add({{"kernel", "gpu", Status::not_run, reason}});
    for (const std::string& component : math_components(bench))
      add({{component, "gpu", Status::not_run, reason}});
  }

  // A ROCm wheel brings its own HIP, so only the framework can tell whether there is a GPU.
  const bool own_runtime =
      runtime.empty() && subject.use_gpu &&
      name_taken(value_of(subject.environment, "GPUENV_PROBE_ROOT") + "/dev/kfd");
  for (const std::string& name : subject.frameworks) {
    add({found.has("device") || own_runtime ? check_framework(bench, name)
                                            : Check{name, "gpu", Status::not_run, reason}});
    if (own_runtime) report.no_gpu.clear();
  }
}

}  // namespace gpuenv
