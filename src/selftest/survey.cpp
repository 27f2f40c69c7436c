#include <fmt/core.h>

#include "probe/amd.hpp"
#include "probe/driver_query.hpp"
#include "probe/probe.hpp"
#include "selftest/api.hpp"
#include "selftest/stages.hpp"

namespace gpuenv {
namespace {

std::vector<Gpu> listed_gpus(const Answer& answer, const Catalog& catalog) {
  std::vector<Gpu> gpus;
  for (auto [device, last] = answer.facts.equal_range("device"); device != last; ++device) {
    const std::string& text = device->second;  // "7.0 Tesla V100"
    const size_t space = text.find(' ');
    Gpu gpu{text.substr(space + 1), Version::parse(text.substr(0, space)).value_or(Version())};
    if (gpu.capability.known()) identify(gpu, catalog);
    gpus.push_back(gpu);
  }
  return gpus;
}

// A libcuda that has started is what programs get, even where it is newer than the kernel module,
// as a container's forward-compatibility library is.
void credit_libcuda(Driver& driver, const Version& cuda, const Catalog& catalog) {
  driver.cuda = cuda;
  for (const ToolkitRule& toolkit : catalog.toolkits) {
    if (toolkit.cuda <= cuda && toolkit.full_driver.part(0) > driver.version.part(0))
      driver.version = toolkit.full_driver.head(1);
  }
}

// These come from a kernel module, which loads only on a machine that has a GPU.
bool shows_a_driver(const Answer& answer) {
  const auto code = static_cast<int>(parse_unsigned(answer.get("error")).value_or(0));
  return code == api::kCUDA_ERROR_SYSTEM_NOT_READY ||
         code == api::kCUDA_ERROR_SYSTEM_DRIVER_MISMATCH ||
         code == api::kCUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE;
}

// A runtime that lists no GPU is at fault only if the machine has one that it should be able to
// use. This is why it has none; empty if it has.
std::string excuse_for(const Answer& answer, const Machine& machine, const TestedPrefix& subject) {
  const bool cuda = subject.lock.platform == "cuda";
  const bool failed = answer.has("failed");
  if (failed && (!answer.has("call") || shows_a_driver(answer))) return "";
  const std::string call = failed ? answer.get("call") : "error 100";
  const bool present = has(machine.gpus, subject.lock.platform, platform_of);
  if (cuda && present) {
    const DriverAnswer nvml = ask_nvml(std::chrono::seconds(10));
    if (!nvml.empty_mig.empty() && (!failed || nvml.empty_mig.size() == nvml.gpus.size()))
      return mig_problem(nvml);
  }
  const std::string list(trim(value_of(subject.environment, "CUDA_VISIBLE_DEVICES")));
  if (subject.environment.contains("CUDA_VISIBLE_DEVICES") &&
      (!failed || has(Strings{"", "-1", "NoDevFiles"}, list)))
    return fmt::format("CUDA_VISIBLE_DEVICES leaves no GPU ({})", call);
  if (present && (failed || cuda)) return "";
  return fmt::format("the driver sees no GPU ({})", call);
}

Answer ask_runtime(const Bench& bench, const std::string& runtime) {
  if (!bench.subject.use_gpu) return {{{"not_run", "--no-gpu was given"}}};
  if (runtime.empty())
    return {{{"not_run", "the prefix holds no HIP runtime; try the framework with --python"}}};
  return bench.ask({"devices", runtime});
}

}  // namespace

Survey survey_machine(const Bench& bench) {
  const TestedPrefix& subject = bench.subject;
  const bool cuda = subject.lock.platform == "cuda";
  Survey survey{cuda ? "libcuda.so.1" : bench.soname("hip")};
  const Answer answer = ask_runtime(bench, survey.runtime);

  // A machine with neither vendor's driver is spared the questions to them.
  const Root root(value_of(subject.environment, "GPUENV_PROBE_ROOT") + "/");
  const bool driver =
      subject.use_gpu && (!answer.has("no_driver") || !amd_render_nodes(root).empty());
  survey.machine =
      probe(subject.environment, subject.catalog, {.driver = driver, .libraries = false});
  survey.machine.name = "this machine";

  if (answer.has("device") && !answer.has("failed")) {
    survey.visible = listed_gpus(answer, subject.catalog);
    if (cuda && !holds(subject.lock, "cuda-compat")) {
      credit_libcuda(survey.machine.driver, Version::parse(answer.get("cuda")).value_or(Version()),
                     subject.catalog);
    }
  }
  if (answer.has("not_run") && !answer.has("failed")) {
    survey.no_gpu = answer.get("not_run");
  } else if (survey.visible.empty()) {
    survey.no_gpu = excuse_for(answer, survey.machine, subject);
    if (!survey.no_gpu.empty()) return survey;
    survey.failure =
        answer.has("failed")
            ? answer.get("failed")
            : "cuInit gave error 100: libcuda sees no GPU, although NVML does. Check "
              "the device files' permissions; under WSL2, remove any Linux driver package";
  }
  return survey;
}

}  // namespace gpuenv
