#pragma once

#include "engine/context.hpp"
#include "model/lock.hpp"

namespace gpuenv {

// Writes a lock for the user. A file there that gpuenv did not write so is kept, or else refused.
void write_lock(const Lock& lock, const fs::path& path, const EngineContext& context);

}  // namespace gpuenv
