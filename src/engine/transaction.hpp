#pragma once

#include "engine/context.hpp"
#include "engine/journal.hpp"
#include "prefix/prefix_lock.hpp"

namespace gpuenv {

// The start of every command that changes a prefix. It waits for the prefix's file lock, and then
// puts in order what a killed command has left. A dry run does neither, and only reads.
class Transaction {
 public:
  Transaction(const EngineContext& context, const Prefix& prefix, bool dry_run);

  // False in a dry run, and where file locks do not work.
  [[nodiscard]] bool locked() const { return lock_ && lock_->held(); }
  // The current generation's lock. It is empty if there is none, or if it is damaged.
  [[nodiscard]] const Lock& installed() const { return installed_; }
  // The steps that were cut off.
  [[nodiscard]] const Steps& cut_off() const { return cut_off_; }

 private:
  std::optional<PrefixLock> lock_;
  Lock installed_;
  Steps cut_off_;
};

// The folder whose modes and group all that is added to the prefix gets.
fs::path model_of_modes(const Prefix& prefix);

// Records the steps that are to follow, and makes the generation current.
void switch_with_record(const Prefix& prefix, const Generation& generation, const Steps& steps);

}  // namespace gpuenv
