#include <fmt/core.h>

#include "selftest/math.hpp"
#include "selftest/sources.hpp"
#include "selftest/stages.hpp"
#include "sys/parallel.hpp"

namespace gpuenv {
namespace {

// What one GPU made of the kernel and the math libraries.
struct Trial {
  size_t index = 0;
  std::string title;          // "GPU 0 (Tesla V100)"
  std::string kind;           // GPUs of one kind run the same code.
  std::vector<Check> checks;  // The kernel's is the first.
  bool short_of_memory = false;

  [[nodiscard]] bool usable() const { return checks.front().status == Status::passed; }
  // Why nothing more is tried on it, if it is not usable.
  [[nodiscard]] std::string excuse() const {
    const Check& kernel = checks.front();
    return kernel.status == Status::failed ? "the kernel failed on this GPU" : kernel.detail;
  }
};

// The components that have a check and that the prefix holds.
Strings math_components(const Bench& bench) {
  Strings components;
  for (const MathCheck& check : math_checks()) {
    if (!bench.soname(check.component).empty()) components.push_back(check.component);
  }
  return components;
}

// Empty if the prefix has none.
std::string collective_component(const Bench& bench) {
  const std::string component = bench.subject.lock.platform == "rocm" ? "rccl" : "nccl";
  return bench.soname(component).empty() ? "" : component;
}

// One GPU's checks run in turn, so as not to fill it.
Trial try_gpu(const Bench& bench, const Survey& survey, size_t index) {
  const Lock& lock = bench.subject.lock;
  const Gpu& gpu = survey.visible[index];
  const std::string number = std::to_string(index);
  const Version target = lock.versions.contains("cuda")
                             ? bench.target_for(lock.versions.at("cuda"), gpu.capability)
                             : Version();
  const std::string compiler = bench.soname(lock.platform == "rocm" ? "hiprtc" : "nvrtc");
  const Answer kernel = bench.ask({"kernel", survey.runtime, number, compiler, target.text()});
  Trial trial{.index = index,
              .title = fmt::format("GPU {} ({})", index, gpu.name),
              .kind = target_of(gpu),
              .short_of_memory = kernel.has("shortage")};
  trial.checks.push_back(kernel.check("gpu", "kernel on " + trial.title));
  for (const std::string& component : math_components(bench)) {
    const std::string name = component + " on " + trial.title;
    trial.checks.push_back(
        trial.usable()
            ? bench.ask({"math", survey.runtime, number, component, bench.soname(component)})
                  .check("gpu", name)
            : Check{name, "gpu", Status::not_run, trial.excuse()});
  }
  return trial;
}

// Empty if some GPU ran all its checks, or failed one.
std::string why_all_busy(const std::vector<Trial>& trials) {
  std::string reason;
  for (const Trial& trial : trials) {
    const auto skipped = std::ranges::find(trial.checks, Status::not_run, &Check::status);
    if (skipped == trial.checks.end() || has(trial.checks, Status::failed, &Check::status))
      return "";
    if (!reason.empty()) continue;
    reason = fmt::format("{} is busy ({})", trials.size() > 1 ? "every GPU" : trial.title,
                         skipped->detail);
  }
  return reason;
}

Check check_collective(const Bench& bench, const Survey& survey, const std::string& component,
                       const std::vector<Trial>& trials) {
  Strings numbers;
  for (const Trial& trial : trials) {
    if (trial.usable()) numbers.push_back(std::to_string(trial.index));
  }
  if (numbers.empty()) return {component, "gpu", Status::not_run, trials.front().excuse()};
  return bench.ask({"all_reduce", survey.runtime, join(numbers, ","), bench.soname(component)})
      .check("gpu", fmt::format("{} on GPU{} {}", component, numbers.size() > 1 ? "s" : "",
                                enumerate(numbers)));
}

Answer ask_framework(const Bench& bench, const std::string& name, bool short_of_memory = false,
                     const Environment& more = {}) {
  Strings command{bench.subject.python, "-c", source_text("framework_check.py"), name, "gpu"};
  if (short_of_memory) command.emplace_back("short-of-memory");
  return Bench::read_answer(bench.run(command, more));
}

// Frameworks start on every GPU that they see, which would fail on a neighbour that is busy.
Environment only(const Trial& trial, const TestedPrefix& subject) {
  const bool rocm = subject.lock.platform == "rocm";
  const std::string variable = rocm && subject.environment.contains("HIP_VISIBLE_DEVICES")
                                   ? "HIP_VISIBLE_DEVICES"
                                   : "CUDA_VISIBLE_DEVICES";
  const Strings listed = split(value_of(subject.environment, variable), ',');
  return {{variable, trial.index < listed.size() ? std::string(trim(listed[trial.index]))
                                                 : std::to_string(trial.index)}};
}

// On one GPU of each kind, since a build may have code for only some.
std::vector<Check> check_framework(const Bench& bench, const std::string& name,
                                   std::vector<Trial> trials) {
  std::stable_partition(trials.begin(), trials.end(),
                        [](const Trial& trial) { return !trial.short_of_memory; });
  std::vector<Check> checks;
  Strings kinds;
  for (const Trial& trial : trials) {
    if (!trial.usable() || has(kinds, trial.kind)) continue;
    kinds.push_back(trial.kind);
    const Environment more = trials.size() > 1 ? only(trial, bench.subject) : Environment();
    checks.push_back(ask_framework(bench, name, trial.short_of_memory, more)
                         .check("gpu", checks.empty() ? name : name + " on " + trial.title));
  }
  if (checks.empty()) checks.push_back({name, "gpu", Status::not_run, trials.front().excuse()});
  return checks;
}

void add_without_runtime(Report& report, const Bench& bench, const Survey& survey) {
  const TestedPrefix& subject = bench.subject;
  if (!survey.failure.empty())
    report.checks.push_back({"driver", "gpu", Status::failed, survey.failure});
  report.no_gpu = survey.no_gpu;
  const std::string reason = survey.failure.empty() ? survey.no_gpu : "the driver failed";
  Strings names = math_components(bench);
  names.insert(names.begin(), "kernel");
  if (const std::string component = collective_component(bench); !component.empty())
    names.push_back(component);
  for (const std::string& name : names)
    report.checks.push_back({name, "gpu", Status::not_run, reason});

  // A ROCm wheel brings its own HIP, so only the framework can tell whether there is a GPU.
  const bool own_runtime =
      survey.runtime.empty() && subject.use_gpu &&
      name_taken(value_of(subject.environment, "GPUENV_PROBE_ROOT") + "/dev/kfd");
  for (const std::string& name : subject.frameworks) {
    const Check check = own_runtime ? ask_framework(bench, name).check("gpu", name)
                                    : Check{name, "gpu", Status::not_run, reason};
    if (own_runtime && !report.no_gpu.empty())
      report.no_gpu = check.status == Status::not_run ? check.detail : "";
    report.checks.push_back(check);
  }
}

}  // namespace

void add_gpu_checks(Report& report, const Bench& bench, const Survey& survey) {
  if (!survey.failure.empty() || !survey.no_gpu.empty())
    return add_without_runtime(report, bench, survey);
  const auto add = [&](const std::vector<Check>& checks) {
    report.checks.insert(report.checks.end(), checks.begin(), checks.end());
  };
  std::vector<Trial> trials(survey.visible.size());
  for_each_index(trials.size(), usable_cores(),
                 [&](size_t index) { trials[index] = try_gpu(bench, survey, index); });
  for (const Trial& trial : trials) add(trial.checks);
  report.no_gpu = why_all_busy(trials);
  if (const std::string component = collective_component(bench); !component.empty())
    add({check_collective(bench, survey, component, trials)});
  for (const std::string& name : bench.subject.frameworks)
    add(check_framework(bench, name, trials));
}

}  // namespace gpuenv
