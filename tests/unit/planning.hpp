#pragma once

#include "catalog/builtin.hpp"
#include "resolve/resolver.hpp"

namespace gpuenv {

using Outcome = std::variant<Plan, Refusal>;

inline const Catalog& catalog() {
  static const Catalog built_in = builtin_catalog();
  return built_in;
}

inline Machine machine_with(const std::string& driver, const Strings& gpus,
                            const char* glibc = "2.36") {
  Machine machine{
      .name = "the node", .arch = "x86_64", .glibc = Version(glibc), .gcc = Version("12.2")};
  machine.driver.version = Version::parse(driver).value_or(Version());
  for (const std::string& gpu : gpus) machine.gpus.push_back(parse_gpu(gpu, catalog()));
  return machine;
}

inline Outcome outcome(const std::string& request, const std::vector<Machine>& machines,
                       const Catalog& data = catalog()) {
  return resolve({parse_requirements({request}, data)}, data, make_site(machines));
}

inline Outcome outcome(const std::string& request, const char* driver, const Strings& gpus,
                       const char* glibc = "2.36") {
  return outcome(request, {machine_with(driver, gpus, glibc)});
}

// "2.8.0+cu126 cuda=12.6 cudnn=9.10 other_variant": the releases, the versions, then the warnings.
inline std::string summary(const Outcome& result) {
  if (const auto* refusal = std::get_if<Refusal>(&result))
    return "refused: " + refusal->obstacle.code;
  const Plan& plan = std::get<Plan>(result);
  Strings pieces;
  for (const LockedFramework& framework : plan.lock.frameworks) {
    pieces.push_back(framework.version.text() +
                     (framework.variant.empty() ? "" : "+" + framework.variant));
  }
  for (const auto& [family, version] : plan.lock.versions)
    pieces.push_back(family + "=" + version.head(2).text());
  for (const Remark& warning : plan.warnings) add_once(pieces, warning.code);
  return join(pieces, " ");
}

}  // namespace gpuenv
