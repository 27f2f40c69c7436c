#pragma once

// The user's own variables in an activation: `apply --set`.

#include <string>

namespace gpuenv {

// Why an activation cannot hold this variable; empty if it can.
std::string objection_to_setting(const std::string& name, const std::string& value);

}  // namespace gpuenv
