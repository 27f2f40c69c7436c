#include "resolve/resolver.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

// The newest release of each build that the range accepts.
std::vector<Pick> picks_within(const Framework& framework, const VersionRange& range) {
  std::vector<Pick> picks;
  for (const Pick& pick : picks_of(framework)) {
    if (range.accepts(pick.release) && !has(picks, pick.build, &Pick::build)) picks.push_back(pick);
  }
  return picks;
}

Strings advise(const Remark& obstacle, const Pick& refused, const Catalog& catalog,
               const Site& site) {
  std::vector<Pick> running;
  for (const Pick& pick : picks_within(*refused.framework, {})) {
    if (!try_pick(pick, catalog, site, false).fit.obstacle) running.push_back(pick);
  }
  const std::string& name = refused.framework->name;
  Strings hints;
  if (running.empty()) {
    hints.push_back(fmt::format("no release of {} that gpuenv knows runs here", name));
  } else {
    const std::string series = running.front().release.head(2).text();
    hints.push_back(
        fmt::format("the newest {0} that runs here is {1}: gpuenv plan {0}=={1}", name, series));
  }
  if (contains(obstacle.code, "driver")) {
    hints.emplace_back("or ask an administrator for a newer driver; gpuenv never changes it");
  }
  const bool several_gpus =
      std::ranges::any_of(site.nodes, [](const Node& n) { return n.gpus.size() > 1; });
  if (obstacle.code.starts_with("gpu_") && several_gpus) {
    hints.emplace_back("or name only the GPUs that you will use, with --gpu and --driver");
  }
  return hints;
}

}  // namespace

void refuse_version(const Requirement& requirement, const Framework& framework) {
  const Version wanted = requirement.range.anchor();
  Version below;
  Version above;
  for (const Pick& pick : picks_of(framework)) {
    if (pick.release >= wanted) above = pick.release;
    if (pick.release < wanted && !below.known()) below = pick.release;
  }
  Strings nearest;
  for (const Version& version : {below, above}) {
    if (!version.known()) continue;
    add_once(nearest, fmt::format("{}=={}", framework.name,
                                  version.head(std::max<size_t>(wanted.size(), 2)).text()));
  }
  throw bad_input("unknown_version",
                  fmt::format("gpuenv knows no release that matches {}", to_text(requirement)),
                  {fmt::format("the nearest: {}", enumerate(nearest)),
                   fmt::format("see them all with: gpuenv list {}", framework.name)});
}

std::vector<Pick> picks_of(const Framework& framework) {
  std::vector<Pick> picks;
  for (const Build& build : framework.builds) {
    for (const Version& release : build.releases) picks.push_back({&framework, &build, release});
  }
  std::stable_sort(picks.begin(), picks.end(),
                   [](const Pick& a, const Pick& b) { return a.release > b.release; });
  return picks;
}

Stack try_pick(const Pick& pick, const Catalog& catalog, const Site& site, bool reuse_system) {
  Stack stack = choose_stack(demands_of(pick, catalog), catalog, site, reuse_system);
  fit_build(stack.fit, catalog, site, name_of(pick), *pick.build);
  return stack;
}

std::variant<Plan, Refusal> resolve(const Request& request, const Catalog& catalog,
                                    const Site& site) {
  if (request.requirements.size() > 1) {
    throw bad_input("bad_requirement", "a prefix serves one framework", {"make a prefix for each"});
  }
  const Requirement& requirement = request.requirements.front();
  const Framework& framework = *catalog.framework(requirement.name);
  const std::vector<Pick> picks = picks_within(framework, requirement.range);
  if (picks.empty()) refuse_version(requirement, framework);

  std::vector<Remark> obstacles;
  for (const Pick& pick : picks) {
    Stack stack = try_pick(pick, catalog, site, request.reuse_system);
    if (stack.fit.obstacle) {
      obstacles.push_back(*stack.fit.obstacle);
      continue;
    }
    if (!obstacles.empty()) {
      stack.fit.warn("older_release", fmt::format("{} is the newest that runs here: {}",
                                                  name_of(pick), obstacles.back().message));
    }
    return assemble_plan(request, {pick}, stack, catalog, site);
  }
  return Refusal{obstacles.back(), advise(obstacles.back(), picks.back(), catalog, site)};
}

}  // namespace gpuenv
