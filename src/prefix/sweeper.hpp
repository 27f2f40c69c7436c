#pragma once

// Deleting generations and store entries. A file goes only if an inventory lists it and its content
// is still what was recorded. Any other stays, with its folders.

#include <map>

#include "prefix/hooks.hpp"
#include "prefix/kept.hpp"
#include "store/inventory.hpp"

namespace gpuenv {

// Deletes, or in a dry run only counts.
class Sweeper {
 public:
  explicit Sweeper(bool dry_run) : dry_run_(dry_run) {}

  // What was, or would be, deleted, and what was spared.
  Strings removed;
  std::vector<KeptFile> kept;
  Strings restored;  // Others' files, out of which gpuenv's lines were taken.
  // Of files whose last name went. A file that a prefix or the store still links to frees nothing.
  std::uint64_t freed_bytes = 0;

  [[nodiscard]] bool dry_run() const { return dry_run_; }

  // An edit to a hard-linked file shows under all its names. A generation keeps such a file; the
  // store does only if no other name is left.
  enum class Edited { keep, keep_last_name };
  // A generation or a store entry.
  void remove_recorded(const fs::path& folder, Edited edited = Edited::keep);
  // A file, a link or a staging folder of gpuenv's.
  void remove_whole(const fs::path& path);
  // The staging folders in `parent` whose process was killed.
  void remove_abandoned_staging(const fs::path& parent);
  // Moves a file to a numbered backup beside it.
  void set_aside(const fs::path& file, const std::string& reason);
  void rewrite(const Rewrites& rewrites);
  void remove_if_empty(const fs::path& folder) const;
  // Whether the file has a name besides this one that is not to be deleted.
  [[nodiscard]] bool has_other_names(const fs::path& file) const;

 private:
  using Inode = std::pair<dev_t, ino_t>;

  void unlink(const fs::path& path);
  bool is_unedited(const fs::path& folder, const Item& present, const Item& recorded);

  bool dry_run_;
  std::map<Inode, nlink_t> spared_names_;  // By a dry run.
  std::map<Inode, std::string> verified_;  // So that a file with many names is read once.
};

}  // namespace gpuenv
