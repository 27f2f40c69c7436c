#pragma once

#include <string>
#include <vector>

#include "model/catalog.hpp"

namespace gpuenv {

// One wish of the user's, about a framework of the catalog.
struct Requirement {
  std::string name;  // The catalog's own spelling.
  VersionRange range;
};

struct Request {
  std::vector<Requirement> requirements;  // One for each name.
  bool reuse_system = false;
};

// Reads requirements as users spell them, also where the shell has split one at its spaces.
// Throws on an unknown name, and suggests the nearest.
std::vector<Requirement> parse_requirements(const Strings& arguments, const Catalog& catalog);

// The canonical spelling: "tensorflow==2.4".
std::string to_text(const Requirement& requirement);

}  // namespace gpuenv
