#pragma once

// What to tell a user whose request has no plan.

#include "resolve/search.hpp"

namespace gpuenv {

// Throws, with the nearest releases, if the requirement matches none at all.
void check_known(const Requirement& requirement, const Catalog& catalog);

// The nearest requests that do resolve, as commands, and other ways out.
Strings advise(const Remark& obstacle, const Requirements& requirements, const Context& context);

}  // namespace gpuenv
