#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/version.hpp"

namespace gpuenv {

// What environment markers are held against: CPython on Linux, and these where they are known.
struct MarkerFacts {
  std::string arch;
  Version python;  // With two numbers, its patch level is not known.
};

// Evaluates a PEP 508 marker; an empty one holds. Nothing if the answer rests on a fact that is not
// known. Throws if it is malformed.
std::optional<bool> evaluate_marker(std::string_view marker, const MarkerFacts& facts);

}  // namespace gpuenv
