#include "inspect/targets.hpp"

#include <set>

#include "resolve/fit.hpp"

namespace gpuenv {
namespace {

enum class Reach { nothing, ptx, native };

// "gfx10-3-generic" serves gfx103x.
bool serves(const std::string& target, const std::string& gfx) {
  return target == gfx ||
         (target.ends_with("-generic") &&
          gfx.starts_with(replace_all(replace_all(target, "generic", ""), "-", "")));
}

Reach reach_of(const Library& library, const Gpu& gpu) {
  const Targets targets = library.usable_targets();
  if (!gpu.gfx.empty()) {
    const auto fits = [&](const std::string& target) { return serves(target, target_of(gpu)); };
    return std::ranges::any_of(targets.gfx, fits) ? Reach::native : Reach::nothing;
  }
  if (runs_natively(targets.sass, gpu.capability)) return Reach::native;
  return !targets.ptx.empty() && targets.ptx.front() <= gpu.capability ? Reach::ptx
                                                                       : Reach::nothing;
}

// The library and those of the subject's own that loading it brings in.
std::vector<const Library*> loaded_with(const Library& library,
                                        const std::map<std::string, const Library*>& by_name) {
  std::vector<const Library*> loaded{&library};
  std::set<const Library*> seen{&library};
  for (size_t i = 0; i < loaded.size(); ++i) {
    for (const std::string& name : loaded[i]->needed) {
      const auto linked = by_name.find(name);
      if (linked != by_name.end() && seen.insert(linked->second).second)
        loaded.push_back(linked->second);
    }
  }
  return loaded;
}

// The libraries that run together: each main one, with what it links. A program and what it links
// are all one.
std::vector<std::vector<const Library*>> modules_of(const Summary& summary) {
  if (summary.linked_together) return {summary.users};
  std::map<std::string, const Library*> by_name;
  for (const Library* library : summary.libraries) {
    for (const std::string& name : {library->file_name(), library->soname}) {
      if (!library->vendor && library->answers_to(name)) by_name.emplace(name, library);
    }
  }
  const std::vector<const Library*> main = main_libraries(summary.users);
  std::vector<std::vector<const Library*>> modules;
  modules.reserve(main.size());
  for (const Library* library : main) modules.push_back(loaded_with(*library, by_name));
  return modules;
}

// The weakest library of the module that does best. Null if none has GPU code.
const Library* deciding_library(const std::vector<std::vector<const Library*>>& modules,
                                const Gpu& gpu) {
  const Library* best = nullptr;
  for (const auto& module : modules) {
    const Library* weakest = nullptr;
    for (const Library* library : module) {
      if (library->targets.empty()) continue;
      if (weakest == nullptr || reach_of(*library, gpu) < reach_of(*weakest, gpu))
        weakest = library;
    }
    if (weakest != nullptr && (best == nullptr || reach_of(*weakest, gpu) > reach_of(*best, gpu)))
      best = weakest;
  }
  return best;
}

void add_targets(Targets& all, const Library& library, const Gpu& gpu) {
  const Targets targets = library.usable_targets();
  for (const Version& target : targets.sass) add_once(all.sass, target);
  for (const Version& target : targets.ptx) add_once(all.ptx, target);
  if (!gpu.gfx.empty()) add_once(all.gfx, target_of(gpu));
  std::sort(all.sass.begin(), all.sass.end());
  std::sort(all.ptx.begin(), all.ptx.end());
}

}  // namespace

Coverage coverage_of(const Summary& summary, const std::vector<Gpu>& gpus) {
  const auto modules = modules_of(summary);
  Coverage coverage;
  for (const Gpu& gpu : gpus) {
    const Library* deciding = deciding_library(modules, gpu);
    if (deciding == nullptr) break;
    if (reach_of(*deciding, gpu) == Reach::nothing) return {deciding->usable_targets()};
    add_targets(coverage.targets, *deciding, gpu);
    Strings lacking;
    for (const Library* library : summary.users) {
      if (!library->targets.empty() && reach_of(*library, gpu) == Reach::nothing)
        lacking.push_back(library->path);
    }
    if (!lacking.empty()) coverage.gaps.emplace_back(gpu, lacking);
  }
  if (coverage.targets.empty()) coverage.targets = summary.targets;
  return coverage;
}

}  // namespace gpuenv
