#pragma once

// The other changes to a prefix: going back, deleting old generations, and removing it.

#include "engine/follow_up.hpp"
#include "prefix/sweeper.hpp"

namespace gpuenv {

struct RolledBack {
  Generation generation;
  Changes changes;
  Strings written;
};

// Makes a generation current: by default the one that was so before this one.
RolledBack roll_back(const EngineContext& context, const Prefix& prefix,
                     std::optional<std::uint64_t> number, bool dry_run);

// Deletes all generations but the current one and any that a modulefile still loads. Throws where
// file locks do not work.
void delete_old_generations(const EngineContext& context, const Prefix& prefix, Sweeper& sweeper);

// Takes gpuenv's entries and hooks out of a prefix, and deletes its modulefiles and kernels. The
// first step switches it off as a whole. Before that, it throws if permissions would stop it.
void remove_prefix(const EngineContext& context, const Prefix& prefix, Sweeper& sweeper);

}  // namespace gpuenv
