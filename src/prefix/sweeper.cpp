#include "prefix/sweeper.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

void prune_empty_folders(const fs::path& folder) {
  for (const std::string& name : list_folder(folder)) {
    if (link_target(folder / name).empty() && is_folder(folder / name))
      prune_empty_folders(folder / name);
  }
  ::rmdir(folder.c_str());
}

}  // namespace

void Sweeper::unlink(const fs::path& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return;
  if (!has_other_names(path)) freed_bytes += static_cast<std::uint64_t>(status.st_blocks) * 512;
  if (dry_run_) {
    ++spared_names_[{status.st_dev, status.st_ino}];
  } else if (::unlink(path.c_str()) != 0 && errno != ENOENT) {
    throw os_failure(errno, "delete " + path.string());
  }
}

bool Sweeper::has_other_names(const fs::path& file) const {
  struct stat status {};
  if (::lstat(file.c_str(), &status) != 0) return false;
  const auto spared = spared_names_.find({status.st_dev, status.st_ino});
  return status.st_nlink - (spared == spared_names_.end() ? 0 : spared->second) > 1;
}

bool Sweeper::is_unedited(const fs::path& folder, const Item& present, const Item& recorded) {
  struct stat status {};
  if (::lstat((folder / present.path).c_str(), &status) != 0) return true;
  const Inode inode{status.st_dev, status.st_ino};
  const auto known = verified_.find(inode);
  if (known != verified_.end() && known->second == recorded.checksum) return true;
  if (!is_as_recorded(folder, present, recorded, Comparison::content)) return false;
  if (status.st_nlink > 1 && !recorded.checksum.empty()) verified_[inode] = recorded.checksum;
  return true;
}

void Sweeper::remove_recorded(const fs::path& folder, Edited edited) {
  if (!link_target(folder).empty() || !is_folder(folder))
    return kept.push_back({folder, folder, "was not made by gpuenv"});
  const auto recorded = read_inventory(folder);
  const Inventory none;
  std::map<std::string_view, const Item*> ours;
  for (const Item& item : recorded ? *recorded : none) ours[item.path] = &item;
  // What is present is walked, and not what is recorded, so that no link is followed.
  for (const Item& item : take_inventory(folder)) {
    const fs::path file = folder / item.path;
    const auto own = ours.find(item.path);
    if (own == ours.end()) {
      kept.push_back({file, file, "is not known to be gpuenv's own"});
    } else if ((edited == Edited::keep_last_name && has_other_names(file)) ||
               is_unedited(folder, item, *own->second)) {
      unlink(file);
    } else {
      kept.push_back({file, file, "was edited"});
    }
  }
  if (recorded) removed.push_back(folder);
  // The record goes last, so that a stopped run can be finished.
  const fs::path record = folder / inventory_name;
  if (recorded && is_record_unedited(folder, *recorded)) {
    unlink(record);
  } else if (recorded) {
    set_aside(record, "was edited");
  } else if (name_taken(record)) {
    kept.push_back({record, record, "cannot be read"});
  }
  if (!dry_run_) prune_empty_folders(folder);
}

void Sweeper::remove_abandoned_staging(const fs::path& parent) {
  for (const fs::path& folder : abandoned_staging(parent)) remove_whole(folder);
}

void Sweeper::set_aside(const fs::path& file, const std::string& reason) {
  kept.push_back({file, dry_run_ ? backup_name(file) : gpuenv::set_aside(file, file), reason});
}

void Sweeper::remove_whole(const fs::path& path) {
  if (!name_taken(path)) return;
  removed.push_back(path);
  if (!link_target(path).empty() || !is_folder(path)) return unlink(path);
  for (const Item& item : take_inventory(path)) unlink(path / item.path);
  if (!dry_run_) prune_empty_folders(path);
}

void Sweeper::rewrite(const Rewrites& rewrites) {
  for (const auto& [file, text] : rewrites) (text.empty() ? removed : restored).push_back(file);
  if (!dry_run_) carry_out(rewrites);
}

void Sweeper::remove_if_empty(const fs::path& folder) const {
  if (!dry_run_) ::rmdir(folder.c_str());
}

}  // namespace gpuenv
