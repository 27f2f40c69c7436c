#pragma once

// Sorts the GPU libraries that a subject loads by where they can come from.

#include "inspect/summary.hpp"
#include "model/catalog.hpp"

namespace gpuenv {

struct Served {
  std::string soname;
  const Subject* supplier;
};

struct LibraryNeeds {
  Strings wanted;              // For the prefix to hold.
  std::vector<Served> served;  // By a package of the same environment.
  Strings unavailable;         // gpuenv has no archive of their kind.
  Strings on_request;          // Components that its code names, and that it can do without.
};

// `neighbours` are the packages whose libraries can serve it.
LibraryNeeds needs_of(const Summary& summary, const std::vector<Subject>& neighbours,
                      const Catalog& catalog);

// The toolkit release that it was built with, as far as the catalog knows one. Where the files give
// only the major, or nothing, it is the newest that has its libraries. Unknown if there is none.
Version toolkit_release(const Summary& summary, const Catalog& catalog);

// The toolkit releases whose libraries it can use.
VersionRange toolkit_range(const Summary& summary, const Version& release, const Catalog& catalog);

}  // namespace gpuenv
