#include "resolve/resolver.hpp"

#include <fmt/core.h>

#include "resolve/advice.hpp"
#include "resolve/forward_compat.hpp"

namespace gpuenv {
namespace {

bool held_back_by_driver(const Fit& fit) {
  if (fit.obstacle) return true;
  return std::ranges::any_of(fit.warnings, [](const Remark& warning) {
    return warning.code == "minor_version_compatibility" || contains(warning.cause, "driver");
  });
}

std::variant<Plan, Refusal> conclude(const Solution& solution, const Requirements& requirements,
                                     const Context& context) {
  if (const auto& obstacle = solution.stack.fit.obstacle)
    return Refusal{*obstacle, advise(*obstacle, requirements, context)};
  return assemble_plan(solution, context);
}

}  // namespace

std::variant<Plan, Refusal> resolve(const Request& request, const Catalog& catalog,
                                    const Site& site) {
  Requirements requirements = request.requirements;
  for (const Requirement& requirement : requirements) check_known(requirement, catalog);
  std::erase_if(requirements,
                [](const Requirement& requirement) { return requirement.name == compat_family; });
  if (requirements.empty()) {
    throw bad_input("bad_requirement", "no requirement was given",
                    {"name a framework, such as tensorflow==2.4; gpuenv list shows them all"});
  }
  const Context context{catalog, site, request};
  Solution solution = search(requirements, context);
  const auto wish = std::ranges::find(request.requirements, compat_family, &Requirement::name);
  if (wish == request.requirements.end()) return conclude(solution, requirements, context);

  const bool driver_known =
      std::ranges::all_of(site.nodes, [](const Node& node) { return node.driver.version.known(); });
  if (driver_known && !held_back_by_driver(solution.stack.fit)) {
    solution.stack.fit.warn("compat_not_needed",
                            "cuda-compat is left out: the driver is new enough");
    return conclude(solution, requirements, context);
  }
  const auto found = forward_compat(wish->range, catalog, site);
  if (const auto* objection = std::get_if<std::string>(&found)) {
    const auto& obstacle = solution.stack.fit.obstacle;
    return Refusal{{"no_forward_compatibility", "cuda-compat cannot be used: " + *objection},
                   obstacle ? advise(*obstacle, requirements, context)
                            : Strings{"there is a plan without it"}};
  }
  const auto& compat = std::get<ForwardCompat>(found);
  const Context lifted{catalog, compat.site, request};
  const Demand demand{.family = std::string(compat_family),
                      .required = {std::string(compat_family)}};
  solution = search(requirements, lifted);
  solution.stack.supplies.push_back(
      {&demand, compat.bundle->version, compat.bundle->cuda, compat.bundle});
  solution.stack.fit.min_driver = compat.min_driver;
  return conclude(solution, requirements, lifted);
}

}  // namespace gpuenv
