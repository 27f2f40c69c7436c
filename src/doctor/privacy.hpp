#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace gpuenv {

// The text without home folders, user and host names, and secrets: those that the environments
// hold, and those that have a usual form.
std::string anonymise(std::string text, const std::vector<Environment>& environments);

}  // namespace gpuenv
