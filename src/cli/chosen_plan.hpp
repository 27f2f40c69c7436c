#pragma once

// What `apply` and `fetch` work from.

#include <optional>

#include "cli/output.hpp"
#include "fetch/location.hpp"
#include "prefix/prefix.hpp"
#include "resolve/plan.hpp"

namespace gpuenv {

// --lock, --mirror and --offline.
Options lock_options();
FetchSettings fetch_settings(const Invocation& invocation);

// A plan for the requirements, else --lock, else ./gpuenv.lock, else the prefix's own lock.
Plan chosen_plan(const Invocation& invocation, const Catalog& catalog,
                 const std::optional<Prefix>& prefix);

}  // namespace gpuenv
