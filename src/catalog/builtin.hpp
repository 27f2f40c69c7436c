#pragma once

// compat/ and manifests/, as built into the binary. They are read and checked at build time.

#include "model/catalog.hpp"

namespace gpuenv {

Catalog builtin_catalog();

// The rules, with only the frameworks and manifests that a plan for these names can need. Its cost
// does not grow with the rest of the catalog. If a name is unknown, it is the whole catalog.
Catalog builtin_catalog_for(const Strings& names);

}  // namespace gpuenv
