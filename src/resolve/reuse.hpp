#pragma once

// Finds library families on the machine that can stand in for a download.

#include <vector>

#include "resolve/demand.hpp"
#include "resolve/site.hpp"

namespace gpuenv {

// One release of one family, as installed on the machine.
struct SystemFamily {
  Version version;
  Version cuda;  // Unknown if it could not be found out.
  std::vector<FoundFile> files;
};

// The machine's releases of the demanded family that have every soname asked for. A matching
// soname is not enough, as sonames cross toolkits: files must lie together, or have the very name
// that the catalog records for that release.
std::vector<SystemFamily> system_families(const Demand& demand, const Site& site,
                                          const Catalog& catalog);

}  // namespace gpuenv
