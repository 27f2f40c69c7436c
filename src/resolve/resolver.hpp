#pragma once

#include <variant>

#include "resolve/plan.hpp"

namespace gpuenv {

// Why there is no plan, and the nearest things that would work.
struct Refusal {
  Remark obstacle;
  Strings hints;
  Strings conflict;  // The frameworks and packages that are to blame, where that is known.
};

// The newest releases that meet the request and run on the site. Pure: it reads nothing but its
// arguments. Throws only if the request is empty or names a release that the catalog does not have.
std::variant<Plan, Refusal> resolve(const Request& request, const Catalog& catalog,
                                    const Site& site);

}  // namespace gpuenv
