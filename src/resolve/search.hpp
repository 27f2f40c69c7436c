#pragma once

// Chooses a release and a build of each framework.

#include "resolve/stack.hpp"

namespace gpuenv {

struct Solution {
  Picks picks;
  Stack stack;  // See `fit.obstacle` for whether it is one.
};

// Every release of a framework, the most preferred first: the newest; of its builds, the default
// one, then the one for the newest toolkit.
Picks picks_of(const Framework& framework);

// The newest release of each build that meets the requirement.
Picks picks_within(const Requirement& requirement, const Framework& framework);

// The newest releases that run on the site together. An earlier requirement has the first choice.
// Every framework's requirement must match some release.
Solution search(const Requirements& requirements, const Context& context);

}  // namespace gpuenv
