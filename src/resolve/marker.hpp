#pragma once

#include <optional>
#include <string_view>

#include "base/version.hpp"

namespace gpuenv {

// What environment markers are held against: Linux, on this CPU, with this Python if it is known.
struct MarkerFacts {
  std::string arch;
  Version python;
};

// Evaluates a PEP 508 marker. Nothing if the answer rests on a fact that is not known. Throws if it
// is malformed.
std::optional<bool> evaluate_marker(std::string_view marker, const MarkerFacts& facts);

}  // namespace gpuenv
