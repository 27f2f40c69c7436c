#pragma once

// Holds each of a subject's libraries by itself against the GPUs.

#include "inspect/summary.hpp"
#include "model/machine.hpp"

namespace gpuenv {

struct Coverage {
  // Those of the libraries that decide for these GPUs. If a GPU cannot run the subject, they are
  // those of the library that is in its way.
  Targets targets;
  // Libraries with no code for a GPU on which the rest of the subject runs, with that GPU.
  std::vector<std::pair<Gpu, Strings>> gaps;
};

// A library runs where it and all that it links have code. A package may have a module for each
// kind of GPU, so the subject runs where any of its main libraries does.
Coverage coverage_of(const Summary& summary, const std::vector<Gpu>& gpus);

}  // namespace gpuenv
