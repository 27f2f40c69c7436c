#pragma once

#include <variant>

#include "resolve/plan.hpp"

namespace gpuenv {

// Why there is no plan, and the nearest things that would work.
struct Refusal {
  Remark obstacle;
  Strings hints;
};

// The newest releases that meet the request and run on the site. Pure: it reads nothing but its
// arguments. Throws only if the request names a release that the catalog does not have.
std::variant<Plan, Refusal> resolve(const Request& request, const Catalog& catalog,
                                    const Site& site);

// Throws the error for a range that takes no release, with the nearest that there are.
[[noreturn]] void refuse_version(const Requirement& requirement, const Framework& framework);

// Every release of a framework, the most preferred first.
std::vector<Pick> picks_of(const Framework& framework);
// What one release would run on; see `fit.obstacle` for whether it does.
Stack try_pick(const Pick& pick, const Catalog& catalog, const Site& site, bool reuse_system);

}  // namespace gpuenv
