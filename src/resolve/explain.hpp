#pragma once

// Puts the solver's conflicts into words.

#include "resolve/solver.hpp"

namespace gpuenv {

// One fact that shows why the wishes cannot be met. It starts from the wish of `first`, or else
// from the narrowest.
Remark explain(const Conflict& conflict, Solver& solver, const Framework* first = nullptr);

// A warning for each name whose choice is not its newest release or not its default build, with the
// fact that stood in the way. `asked` and `background` are what the solver was given.
std::vector<Remark> explain_second_choices(const Choice& choice, const Wishes& asked,
                                           const Wishes& background, Solver& solver);

}  // namespace gpuenv
