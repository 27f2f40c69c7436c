#include "resolve/stack.hpp"

#include <fmt/core.h>

#include "resolve/reuse.hpp"

namespace gpuenv {
namespace {

struct Context {
  const Catalog& catalog;
  const Site& site;
  bool reuse_system;
};

bool serves(const Bundle& bundle, const Demand& demand, const Site& site) {
  return bundle.family == demand.family && bundle.arch == site.arch &&
         demand.range.accepts(bundle.version) &&
         std::ranges::all_of(demand.sonames, [&](const auto& s) { return provides(bundle, s); }) &&
         std::ranges::all_of(demand.required, [&](const auto& c) { return holds(bundle, c); });
}

// The tested series, then newer ones upwards, then older ones downwards. With no tested version,
// the newest first.
bool closer_to(const Version& tested, const Version& a, const Version& b) {
  const auto newer = [&](const Version& v) {
    return tested.known() && v.head(2) >= tested.head(2);
  };
  if (newer(a) != newer(b)) return newer(a);
  return newer(a) && a.head(2) != b.head(2) ? a < b : a > b;
}

std::vector<Supply> candidates(const Demand& demand, const Version& tested,
                               const Context& context) {
  std::vector<Supply> supplies;
  if (context.reuse_system) {
    for (SystemFamily& found : system_families(demand, context.site, context.catalog)) {
      supplies.push_back({demand, found.version, found.cuda, nullptr, std::move(found.files)});
    }
  }
  for (const Bundle& bundle : context.catalog.bundles) {
    if (serves(bundle, demand, context.site)) {
      supplies.push_back({demand, bundle.version, bundle.cuda, &bundle});
    }
  }
  std::stable_sort(supplies.begin(), supplies.end(), [&](const Supply& a, const Supply& b) {
    if (a.system.empty() != b.system.empty()) return b.system.empty();
    return closer_to(tested, a.version, b.version);
  });
  return supplies;
}

std::string title_of(const Supply& supply, const Catalog& catalog) {
  return fmt::format("{} {}", catalog.title(supply.demand.family), supply.version.head(2).text());
}

void fit_supply(Fit& fit, const Supply& supply, const Context& context) {
  const std::string lead =
      fmt::format("{} needs {}", supply.demand.who, title_of(supply, context.catalog));
  if (supply.demand.family == "cuda") {
    fit_toolkit(fit, context.catalog, context.site, lead, supply.version);
  } else {
    const Versions sass =
        supply.bundle != nullptr ? supply.bundle->archives.front().parts.front().sass : Versions();
    fit_library(fit, context.catalog, context.site, lead, supply.demand.family, supply.version,
                sass);
  }
  if (supply.bundle != nullptr) {
    fit_glibc(fit, context.site, lead + ", whose archive", glibc_needed(supply.bundle->archives));
  }
}

// Since CUDA 11, a library built for one minor runs on the later ones.
bool built_for(const Supply& library, const Supply& toolkit) {
  if (!library.cuda.known()) return false;
  const bool minor_compatible = library.bundle == nullptr && toolkit.version.part(0) >= 11;
  return toolkit.version.in_series(minor_compatible ? library.cuda.head(1) : library.cuda);
}

// The first that is native on every GPU, else the first that fits, else the first.
Stack best_of(std::vector<Stack> options, const Catalog& catalog) {
  auto best = std::ranges::find_if(options, [](const Stack& stack) {
    return !stack.fit.obstacle && stack.fit.not_native.empty();
  });
  if (best == options.end()) {
    best = std::ranges::find_if(options, [](const Stack& stack) { return !stack.fit.obstacle; });
  }
  if (best == options.end()) return options.front();
  const Fit& first = options.front().fit;
  if (best != options.begin() && !best->supplies.empty()) {
    Strings chosen;
    for (const Supply& supply : best->supplies) chosen.push_back(title_of(supply, catalog));
    std::erase_if(best->fit.warnings, [](const Remark& r) { return r.code == "moved_version"; });
    best->fit.warn("moved_version",
                   fmt::format("the plan takes {}, because {}", enumerate(chosen),
                               first.obstacle ? first.obstacle->message : first.not_native));
  }
  return std::move(*best);
}

Stack without_archive(Stack stack, const Demand& demand, const Context& context) {
  const std::string toolkit = stack.supplies.empty()
                                  ? context.site.arch
                                  : title_of(stack.supplies.front(), context.catalog);
  stack.fit.block("no_archive",
                  fmt::format("{} needs {} {}, and gpuenv knows no such archive for {}", demand.who,
                              context.catalog.title(demand.family), demand.range.text(), toolkit));
  return stack;
}

// ptxas must read the toolkit's PTX and know every GPU, and every driver must accept its output.
// Where a driver is not known, ptxas may not ask for more than the rest of the plan does.
std::string ptxas_objection(const Supply& ptxas, const Stack& stack, const Context& context) {
  const ToolkitRule* toolkit = context.catalog.toolkit(ptxas.version);
  const std::string title = title_of(ptxas, context.catalog);
  if (toolkit == nullptr) return title + " is of a CUDA release that gpuenv does not know";
  for (Node node : context.site.nodes) {
    Version assumed = stack.fit.min_driver;
    for (const Gpu& gpu : node.gpus) {
      if (!toolkit_knows(context.catalog, ptxas.version, gpu.capability)) {
        return fmt::format("{} does not know {}", title, describe(gpu));
      }
      const Version& first = context.catalog.capability(gpu.capability)->first_cuda;
      if (const auto* rule = context.catalog.toolkit(first))
        assumed = std::max(assumed, rule->full_driver);
    }
    const bool stated = node.driver.version.known();
    if (!stated) node.driver.version = assumed;
    if (!driver_runs(node, *toolkit)) {
      return fmt::format("the output of {} needs driver {}{}", title, toolkit->min_driver.text(),
                         stated ? "" : " (name the target's with --driver)");
    }
  }
  Fit fit;
  if (ptxas.bundle != nullptr)
    fit_glibc(fit, context.site, title, glibc_needed(ptxas.bundle->archives));
  return fit.obstacle ? fit.obstacle->message : "";
}

void add_ptxas(Stack& stack, Demand demand, const Context& context) {
  const Version cuda = stack.supplies.front().version.head(2);
  demand.range.narrow(VersionRange(">=" + cuda.text()));
  std::string first_objection;
  for (const Supply& ptxas : candidates(demand, cuda, context)) {
    const std::string objection = ptxas_objection(ptxas, stack, context);
    if (objection.empty()) {
      stack.fit.min_driver =
          std::max(stack.fit.min_driver, context.catalog.toolkit(ptxas.version)->min_driver);
      stack.supplies.push_back(ptxas);
      return;
    }
    if (first_objection.empty()) first_objection = ": " + objection;
  }
  stack.fit.warn("no_ptxas",
                 fmt::format("no ptxas fits{}. Precompiled kernels run, but XLA and other run-time "
                             "compilation will not, unless a ptxas of CUDA {} is on PATH",
                             first_objection, cuda.text()));
}

Stack add_library(const Stack& base, const Demand& demand, const Context& context) {
  std::vector<Stack> options;
  for (const Supply& supply : candidates(demand, demand.tested, context)) {
    if (!built_for(supply, base.supplies.front())) continue;
    Stack& stack = options.emplace_back(base);
    stack.supplies.push_back(supply);
    fit_supply(stack.fit, supply, context);
  }
  if (options.empty()) return without_archive(base, demand, context);
  return best_of(std::move(options), context.catalog);
}

}  // namespace

Stack choose_stack(const std::vector<Demand>& demands, const Catalog& catalog, const Site& site,
                   bool reuse_system) {
  const Context context{catalog, site, reuse_system};
  std::vector<Stack> options;
  for (const Supply& toolkit : candidates(demands.front(), demands.front().tested, context)) {
    if (catalog.toolkit(toolkit.version) == nullptr) continue;
    Stack stack{{toolkit}};
    fit_supply(stack.fit, toolkit, context);
    for (const Demand& demand : demands) {
      if (demand.family != "cuda" && demand.family != "ptxas") {
        stack = add_library(stack, demand, context);
      }
    }
    options.push_back(std::move(stack));
  }
  if (options.empty()) return without_archive({}, demands.front(), context);
  Stack stack = best_of(std::move(options), catalog);
  const auto ptxas = std::ranges::find(demands, "ptxas", &Demand::family);
  if (!stack.fit.obstacle && ptxas != demands.end()) add_ptxas(stack, *ptxas, context);
  return stack;
}

}  // namespace gpuenv
