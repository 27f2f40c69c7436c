#pragma once

#include <vector>

#include "base/environment.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// A setting that makes `pip install` write to another place than its own environment.
struct PipRedirect {
  enum class Kind { target, prefix, root, user, python };
  Kind kind;
  std::string rule;  // The variable's name, or the key and its file.
};

// Those that the pip of the environment in `folder` would obey. Throws if pip would refuse one of
// its files.
std::vector<PipRedirect> pip_redirects(const fs::path& folder, Environment environment);

}  // namespace gpuenv
