#include "prefix/cleanup.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "prefix/activation.hpp"
#include "prefix/outposts.hpp"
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

// Deleting, unlike installing, is not made safe by renames.
Fd lock_or_refuse(const fs::path& path) {
  if (::access(path.parent_path().c_str(), W_OK) != 0)
    throw os_failure(errno, "write to " + path.parent_path().string());
  Fd lock = lock_file(path);
  if (!lock) {
    throw failure(
        "no_locks",
        "file locks do not work in " + path.parent_path().string() +
            ", so gc cannot tell what is in use",
        {"when no gpuenv is running, delete the cache folder by hand; prefixes do not need it"});
  }
  return lock;
}

void sweep_staging(const fs::path& parent, Sweeper& sweeper) {
  for (const fs::path& folder : abandoned_staging(parent)) sweeper.remove_whole(folder);
}

std::set<fs::path> entries_in_use(const Store& store, const Sweeper& sweeper) {
  std::set<fs::path> used;
  for (const Prefix& prefix : known_prefixes(store)) {
    for (const Generation& generation : prefix.generations()) {
      if (has(sweeper.removed, generation.folder.string()) ||
          !is_file(generation.folder / "gpuenv.lock"))
        continue;
      for (const Archive& archive : lock_of(generation).archives) {
        for (const Part& part : archive.parts)
          used.insert(store.root() / Store::entry_name(archive, part));
      }
    }
  }
  return used;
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

void Sweeper::remove_recorded(const fs::path& folder) {
  const auto recorded = read_inventory(folder);
  std::set<std::string> ours;
  for (const Item& item : recorded.value_or(Inventory())) ours.insert(item.path);
  // What is present is walked, and not what is recorded, so that no link is followed.
  for (const Item& item : take_inventory(folder)) {
    ours.contains(item.path) ? unlink(folder / item.path) : kept.push_back(folder / item.path);
  }
  if (recorded) removed.push_back(folder);
  if (recorded) unlink(folder / inventory_name);  // Last, so that a stopped run can be finished.
  if (!dry_run_) prune_empty_folders(folder);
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

void remove_prefix(const Prefix& prefix, Sweeper& sweeper) {
  const fs::path own = prefix.folder() / ".gpuenv";
  if (!is_folder(own)) (void)prefix.require_current();
  const Fd turn = lock_file(own / "lock");
  for (const fs::path& link : prefix.own_links()) sweeper.remove_whole(link);
  sweeper.rewrite(rewrites_to_unhook(prefix.folder()));
  for (const fs::path& file : outposts_of(prefix.folder())) {
    sweeper.remove_whole(file);
    if (file.filename() == kernel_file_name) sweeper.remove_if_empty(file.parent_path());
  }
  sweeper.remove_whole(outpost_records(prefix.folder()));
  sweeper.remove_whole(prefix.folder() / unfinished_venv);
  for (const Generation& generation : prefix.generations())
    sweeper.remove_recorded(generation.folder);
  sweep_staging(own, sweeper);
  sweeper.remove_whole(own / "lock");
  sweeper.remove_if_empty(own / "generations");
  sweeper.remove_if_empty(own);
}

std::vector<Prefix> known_prefixes(const Store& store) {
  std::vector<Prefix> prefixes;
  for (const std::string& name : list_folder(store.root() / "prefixes")) {
    const fs::path folder = link_target(store.root() / "prefixes" / name);
    if (!folder.empty() && is_folder(folder / ".gpuenv")) prefixes.emplace_back(folder);
  }
  return prefixes;
}

void collect_garbage(const Store& store, const std::vector<Prefix>& thinned, Sweeper& sweeper) {
  const fs::path& root = store.root();
  const Fd alone = is_folder(root) ? lock_or_refuse(root / "lock") : Fd();
  for (const Prefix& prefix : thinned) {
    const Fd turn = lock_or_refuse(prefix.folder() / ".gpuenv/lock");
    const std::uint64_t current = prefix.require_current().number;
    for (const Generation& generation : prefix.generations()) {
      if (generation.number != current) sweeper.remove_recorded(generation.folder);
    }
    sweep_staging(prefix.folder() / ".gpuenv", sweeper);
  }

  const std::set<fs::path> used = entries_in_use(store, sweeper);
  for (const std::string& archive : list_folder(root)) {
    if (!is_sha256(archive)) continue;
    for (const std::string& name : list_folder(root / archive)) {
      const fs::path entry = root / archive / name;
      // A prefix that has moved is known by its hard links alone.
      const auto linked = [&](const Item& item) {
        return sweeper.has_other_names(entry / item.path);
      };
      if (is_folder(entry) && !used.contains(entry) &&
          std::ranges::none_of(take_inventory(entry), linked))
        sweeper.remove_recorded(entry);
    }
    sweeper.remove_if_empty(root / archive);
  }
  for (const std::string& name : list_folder(root / "partial")) {
    if (is_sha256(name)) sweeper.remove_whole(root / "partial" / name);
  }
  sweep_staging(root, sweeper);
}

}  // namespace gpuenv
