#pragma once

// Holds a finished lock against a site, by the rules that its plan was made with. What the catalog
// does not know gives a warning, never an obstacle.

#include "model/lock.hpp"
#include "resolve/fit.hpp"

namespace gpuenv {

// The CPU architecture and glibc.
Fit fit_lock_to_system(const Lock& lock, const Site& site);

// The GPUs' vendor, the driver, and the code of the frameworks and the libraries. The site's driver
// is the machine's own: the lock's cuda-compat is reckoned in here.
Fit fit_lock_to_gpus(const Lock& lock, const Catalog& catalog, const Site& site);

}  // namespace gpuenv
