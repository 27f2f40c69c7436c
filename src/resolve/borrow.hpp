#pragma once

// Lets a framework load the libraries that another wheel brings to its environment, so that the
// prefix need not hold them too.

#include "resolve/pick.hpp"

namespace gpuenv {

// What the pick's wheel brings as NVIDIA's own wheels. It has no files if it lends nothing.
Lender lender_of(const Pick& pick, const Catalog& catalog);

// The lender's files that the build opens, and those that they load. It is empty unless the lender
// has the build's whole toolkit, in a release that suits it. `on_demand` are further components.
std::vector<Borrowed> loans_for(const Build& build, const Strings& on_demand, const Lender& lender,
                                const Catalog& catalog);

}  // namespace gpuenv
