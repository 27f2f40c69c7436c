#include "resolve/plan.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

void lock_part(Lock& lock, const Archive& archive, const Part& part) {
  auto locked = std::ranges::find(lock.archives, archive.sha256, &Archive::sha256);
  if (locked == lock.archives.end()) {
    locked = lock.archives.insert(locked, archive);
    std::erase_if(locked->parts, [](const Part& p) { return p.component != licence_component; });
  }
  locked->parts.insert(std::ranges::find(locked->parts, licence_component, &Part::component), part);
  for (const std::string& soname : part.sonames) add_once(lock.sonames, soname);
}

void install(Step& step, Lock& lock, const Bundle& bundle) {
  for (const Archive& archive : bundle.archives) {
    for (const Part& part : archive.parts) {
      if (part.component != step.component) continue;
      lock_part(lock, archive, part);
      if (step.action == "install") continue;
      if (!part.sonames.empty()) step.needed = part.sonames.front();
      step.action = "install";
      step.version = part.version;
      step.origin = archive.file;
    }
  }
}

void link(Step& step, Lock& lock, const Component& component, const std::vector<FoundFile>& files) {
  for (const FoundFile& file : files) {
    if (file.component != component.name) continue;
    lock.system.push_back({component.name, file.version, file.path, component.folder, file.soname});
    if (!file.soname.empty()) add_once(lock.sonames, file.soname);
    if (step.action == "link" && !file.soname.starts_with(component.files.front())) continue;
    if (!file.soname.empty()) step.needed = file.soname;
    step.action = "link";
    step.version = file.version;
    step.origin = file.path;
  }
}

// The machine's files of the needed name, else those that it has instead.
std::string on_system(const Step& step, const Component& component, const Site& site) {
  Strings matching;
  Strings others;
  for (const FoundFile& file : site.libraries) {
    if (file.component != component.name) continue;
    if (!file.soname.empty() && !file.soname.starts_with(component.files.front())) continue;
    if (!file.soname.empty() && file.soname != step.needed) {
      add_once(others, file.soname);
    } else if (file.cuda.known() && file.version.size() < 3) {
      add_once(matching, fmt::format("CUDA {}'s", file.cuda.text()));
    } else {
      add_once(matching, file.version.known() ? file.version.text() : "some version");
    }
  }
  return matching.empty() && !others.empty() ? "only " + join(others, ", ") : join(matching, ", ");
}

// Whether the catalog's releases of this toolkit series have the component at all.
bool exists_in(const Component& component, const Version& cuda, const Catalog& catalog) {
  return std::ranges::any_of(catalog.bundles, [&](const Bundle& bundle) {
    return bundle.cuda.part(0) == cuda.part(0) && holds(bundle, component.name);
  });
}

void add_steps(Plan& plan, const Supply& supply, const Catalog& catalog, const Site& site) {
  for (const Component& component : catalog.components) {
    if (!wants(supply.demand, component.name)) continue;
    Step step{component.name, component.title, component.files.front(), "", "skip"};
    if (supply.bundle != nullptr) install(step, plan.lock, *supply.bundle);
    link(step, plan.lock, component, supply.system);
    if (step.action == "skip") {
      if (supply.bundle != nullptr || !exists_in(component, supply.version, catalog)) continue;
      plan.warnings.push_back(
          {"optional_missing",
           fmt::format("the system's {} {} has no {}, so the prefix will have none; plan without "
                       "--reuse-system to get it",
                       catalog.title(component.family), supply.version.head(2).text(),
                       component.title)});
    }
    step.system = on_system(step, component, site);
    plan.steps.push_back(std::move(step));
  }
}

void remark_on_choice(Plan& plan, const Supply& supply, const Request& request,
                      const Catalog& catalog) {
  const Demand& demand = supply.demand;
  const std::string title = catalog.title(demand.family);
  if (request.reuse_system && supply.bundle != nullptr && demand.family != "ptxas") {
    plan.warnings.push_back(
        {"not_reused",
         fmt::format("the system has no complete {} {} that fits, so it is downloaded", title,
                     demand.range.text())});
  }
  if (!demand.tested.known() || supply.version.in_series(demand.tested.head(2)) ||
      has(plan.warnings, "moved_version", &Remark::code)) {
    return;
  }
  plan.warnings.push_back(
      {"nearest_version",
       fmt::format("{} was tested with {} {}; the plan takes {}, {}", demand.who, title,
                   demand.tested.text(), supply.version.head(3).text(),
                   supply.bundle != nullptr ? "the nearest compatible release that has an archive"
                                            : "which the system has")});
}

}  // namespace

Plan assemble_plan(const Request& request, const std::vector<Pick>& picks, const Stack& stack,
                   const Catalog& catalog, const Site& site) {
  Plan plan{.lock = {.platform = "cuda", .arch = site.arch, .min_driver = stack.fit.min_driver},
            .warnings = stack.fit.warnings};
  Lock& lock = plan.lock;
  for (const Requirement& requirement : request.requirements) {
    lock.requirements.push_back(to_text(requirement));
  }
  for (const Supply& supply : stack.supplies) {
    lock.versions[supply.demand.family] = supply.version;
    remark_on_choice(plan, supply, request, catalog);
    add_steps(plan, supply, catalog, site);
  }
  lock.min_glibc = glibc_needed(lock.archives);
  for (const Pick& pick : picks) {
    const Build& build = *pick.build;
    lock.frameworks.push_back({pick.framework->name, pick.release, build.variant, build.python,
                               replace_all(build.install, "{version}", pick.release.text())});
    lock.min_glibc = std::max(lock.min_glibc, build.glibc);
  }
  for (const Node& node : site.nodes) {
    for (const Gpu& gpu : node.gpus) add_once(lock.gpus, target_of(gpu));
  }
  for (const std::string& problem : site.problems) plan.warnings.push_back({"probe", problem});
  std::sort(lock.requirements.begin(), lock.requirements.end());
  std::sort(lock.gpus.begin(), lock.gpus.end());
  std::sort(lock.sonames.begin(), lock.sonames.end());
  std::ranges::sort(lock.archives, {}, &Archive::file);
  return plan;
}

}  // namespace gpuenv
