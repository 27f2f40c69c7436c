#pragma once

#include <map>
#include <string>

namespace gpuenv {

// Environment variables as a value, so that code which reads them can be given any set.
using Environment = std::map<std::string, std::string>;

// Empty for a variable that is unset.
inline std::string value_of(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string() : found->second;
}

}  // namespace gpuenv
