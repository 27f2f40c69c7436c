#pragma once

// Requirements as pip keeps them: in requirements files, and as installed distributions. Packages
// that the catalog does not know are passed over, and versions mean what they mean to pip.

#include <functional>
#include <optional>

#include "resolve/marker.hpp"
#include "resolve/request.hpp"

namespace gpuenv {

using ReadFile = std::function<std::string(const std::string& path)>;

// The GPU-related lines of a file and of those that it includes, in order.
std::vector<Spelling> read_requirements_file(const std::string& path, const ReadFile& read,
                                             const MarkerFacts& facts, const Catalog& catalog);

// The framework that a pip distribution belongs to, if any.
const Framework* framework_of_distribution(const std::string& name, const Catalog& catalog);

// One requirement for each framework that the distributions belong to.
Requirements requirements_of(const std::vector<Spelling>& distributions, const Catalog& catalog);

}  // namespace gpuenv
