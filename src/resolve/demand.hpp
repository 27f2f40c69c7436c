#pragma once

// What the chosen framework releases ask of the prefix, family by family.

#include <string>
#include <vector>

#include "model/catalog.hpp"

namespace gpuenv {

// One release of one build of a framework.
struct Pick {
  const Framework* framework;
  const Build* build;
  Version release;
};

// "tensorflow 2.4"
std::string name_of(const Pick& pick);

struct Demand {
  std::string family;
  std::string who;  // Starts a message: "tensorflow 2.4".
  VersionRange range;
  Version tested;
  Strings sonames;   // Must be there.
  Strings required;  // Components that must be there.
  Strings optional;  // Components that are placed if they can be had.
};

bool wants(const Demand& demand, const std::string& component);

// The toolkit's demand comes first.
std::vector<Demand> demands_of(const Pick& pick, const Catalog& catalog);

}  // namespace gpuenv
