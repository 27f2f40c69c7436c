#pragma once

// Chooses one release of each demanded family, so that all fit each other and the site.

#include <vector>

#include "resolve/demand.hpp"
#include "resolve/fit.hpp"

namespace gpuenv {

// Where one family comes from: a bundle, or files of the machine.
struct Supply {
  Demand demand;
  Version version;
  Version cuda;
  const Bundle* bundle = nullptr;
  std::vector<FoundFile> system;
};

struct Stack {
  std::vector<Supply> supplies;  // The toolkit's is first.
  Fit fit;
};

// Prefers, in this order: native code for every GPU; the machine's own files, if `reuse_system`;
// the tested release; the nearest newer one. If nothing fits, `fit.obstacle` tells why the most
// preferred choice did not.
Stack choose_stack(const std::vector<Demand>& demands, const Catalog& catalog, const Site& site,
                   bool reuse_system);

}  // namespace gpuenv
