#pragma once

// Lists of host names as Slurm spells them: "gpu[01-03,07],login".

#include "base/text.hpp"

namespace gpuenv {

std::string to_hostlist(const Strings& names);
// Throws on a list that is malformed, names more than 100,000 hosts, or has a name past 255
// characters.
Strings from_hostlist(const std::string& list);

}  // namespace gpuenv
