#pragma once

// Deleting: generations, prefixes and store entries. Only what an inventory lists is deleted, so a
// file that someone else put there stays, with its folders.

#include <map>

#include "prefix/hooks.hpp"
#include "prefix/prefix.hpp"

namespace gpuenv {

// Deletes, or in a dry run only counts.
class Sweeper {
 public:
  explicit Sweeper(bool dry_run) : dry_run_(dry_run) {}

  // What was, or would be, deleted, and the foreign files that were left.
  Strings removed;
  Strings kept;
  Strings restored;  // Others' files, out of which gpuenv's lines were taken.
  // Of files whose last name went. A file that a prefix or the store still links to frees nothing.
  std::uint64_t freed_bytes = 0;

  // A generation or a store entry.
  void remove_recorded(const fs::path& folder);
  // A file, a link or a staging folder of gpuenv's.
  void remove_whole(const fs::path& path);
  void rewrite(const Rewrites& rewrites);
  void remove_if_empty(const fs::path& folder) const;
  // Whether the file has a name besides this one that is not to be deleted.
  [[nodiscard]] bool has_other_names(const fs::path& file) const;

 private:
  void unlink(const fs::path& path);

  bool dry_run_;
  std::map<std::pair<dev_t, ino_t>, nlink_t> spared_names_;  // By a dry run.
};

// Takes gpuenv's entries and hooks out of a prefix, and deletes its outposts. The first step
// switches it off as a whole.
void remove_prefix(const Prefix& prefix, Sweeper& sweeper);

// Frees the store entries that no generation uses, and leftovers of stopped runs. First, if asked,
// it deletes all but the current generation of `thinned`. Throws where file locks do not work.
void collect_garbage(const Store& store, const std::vector<Prefix>& thinned, Sweeper& sweeper);

// The prefixes that have used the store and still exist.
std::vector<Prefix> known_prefixes(const Store& store);

}  // namespace gpuenv
