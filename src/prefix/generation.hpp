#pragma once

// One immutable version of a prefix's contents: a valid CUDA_HOME with its scripts and its lock.

#include "model/lock.hpp"
#include "store/store.hpp"

namespace gpuenv {

struct Generation {
  fs::path prefix;
  fs::path folder;  // Where it is, or will be, once it is current.
  std::uint64_t number = 0;
};

Lock lock_of(const Generation& generation);

// Builds a generation in `staged`, flushed, from a store that has all of the lock's parts.
void stage_generation(const fs::path& staged, const Generation& generation, const Lock& lock,
                      const Store& store);

// Why the generation is not what the lock asks for; empty if it is. It needs no store.
Strings differences(const Generation& generation, const Lock& lock);

}  // namespace gpuenv
