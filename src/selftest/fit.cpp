#include <fmt/core.h>

#include "catalog/builtin.hpp"
#include "probe/amd.hpp"
#include "resolve/lock_fit.hpp"
#include "selftest/stages.hpp"

namespace gpuenv {
namespace {

// The caller's catalog may lack the lock's frameworks and manifests. What it has stands, as it may
// be a site's own.
Catalog catalog_for(const TestedPrefix& subject) {
  Strings names;
  for (const LockedFramework& framework : subject.lock.frameworks) names.push_back(framework.name);
  for (const auto& [family, version] : subject.lock.versions) names.push_back(family);
  const Catalog builtin = builtin_catalog_for(names);
  Catalog catalog = subject.catalog;
  for (const Framework& framework : builtin.frameworks) {
    if (catalog.framework(framework.name) == nullptr) catalog.frameworks.push_back(framework);
  }
  for (const Bundle& bundle : builtin.bundles) {
    if (!has(subject.catalog.bundles, bundle.family, &Bundle::family))
      catalog.bundles.push_back(bundle);
  }
  return catalog;
}

// The GPUs that a program would get. HIP does not tell their targets, and a wheel's HIP is not
// there to ask, so AMD's are the kernel's. Where libcuda does not start now, NVIDIA's are NVML's.
std::vector<Gpu> offered_gpus(const TestedPrefix& subject, const Survey& survey) {
  if (subject.lock.platform == "rocm") return visible_amd_gpus(survey.machine, subject.environment);
  if (!survey.visible.empty() || subject.environment.contains("CUDA_VISIBLE_DEVICES"))
    return survey.visible;
  std::vector<Gpu> gpus = survey.machine.gpus;
  std::erase_if(gpus, [](const Gpu& gpu) { return !gpu.capability.known(); });
  return gpus;
}

// Those of a machine that has only the other vendor's. An integrated one is not for computing.
std::vector<Gpu> foreign_gpus(const TestedPrefix& subject, const Survey& survey) {
  std::vector<Gpu> gpus = survey.machine.gpus;
  if (!survey.visible.empty() || has(gpus, subject.lock.platform, platform_of)) return {};
  std::erase_if(gpus, [](const Gpu& gpu) { return gpu.integrated; });
  return gpus;
}

Site site_with(const std::vector<Gpu>& gpus, const Survey& survey) {
  Machine machine = survey.machine;
  machine.gpus = gpus;
  machine.glibc = {};  // That has a check of its own.
  return make_site({machine});
}

Check verdict(const std::string& name, const Fit& fit, const std::string& sound,
              const std::string& remedy = "Plan again on this machine") {
  if (fit.obstacle) return {name, "fit", Status::failed, fit.obstacle->message + ". " + remedy};
  Strings remarks{sound};
  for (const Remark& warning : fit.warnings) remarks.push_back(warning.message);
  return {name, "fit", Status::passed, join(remarks, "; ")};
}

}  // namespace

Check check_system_fit(const TestedPrefix& subject, const Survey& survey) {
  const Machine& machine = survey.machine;
  return verdict("system", fit_lock_to_system(subject.lock, make_site({machine})),
                 fmt::format("the lock fits {} with glibc {}", machine.arch, machine.glibc.text()));
}

std::vector<Check> check_gpu_fit(const TestedPrefix& subject, const Survey& survey) {
  const Lock& lock = subject.lock;
  Fit vendor;
  fit_platform(vendor, site_with(foreign_gpus(subject, survey), survey), "the lock", lock.platform);
  if (vendor.obstacle) return {verdict("vendor", vendor, "")};

  const std::vector<Gpu> gpus = offered_gpus(subject, survey);
  if (gpus.empty()) return {};
  const Catalog catalog = catalog_for(subject);
  const bool discrete = has(gpus, false, &Gpu::integrated);
  std::map<size_t, Fit> fits;
  for (size_t index = 0; index < gpus.size(); ++index) {
    if (!gpus[index].integrated || !discrete)
      fits[index] = fit_lock_to_gpus(lock, catalog, site_with({gpus[index]}, survey));
  }

  std::string remedy = "Plan again on this machine";
  const bool cuda = lock.platform == "cuda";
  if (std::ranges::any_of(fits, [](const auto& fit) { return !fit.second.obstacle; }))
    remedy += fmt::format(", or hide this GPU with {}_VISIBLE_DEVICES", cuda ? "CUDA" : "ROCR");
  const Version& driver = survey.machine.driver.version;
  std::vector<Check> checks;
  for (const auto& [index, fit] : fits) {
    const Gpu& gpu = gpus[index];
    checks.push_back(verdict(
        fmt::format("lock on GPU {} ({})", index, gpu.name.empty() ? gpu.gfx : gpu.name), fit,
        fmt::format("it fits {}{}", target_of(gpu),
                    cuda && driver.known() ? " with driver " + driver.text() : ""),
        remedy));
  }
  return checks;
}

}  // namespace gpuenv
