#include "store/store.hpp"

#include <fmt/core.h>

#include "archive/unpack.hpp"
#include "loader/elf.hpp"
#include "sys/process.hpp"
#include "sys/sha256.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

fs::path cache_folder(const Environment& environment) {
  fs::path folder = value_of(environment, "GPUENV_CACHE_DIR");
  if (folder.empty()) folder = xdg_folder(environment, "XDG_CACHE_HOME", ".cache");
  if (folder.empty()) {
    throw bad_input("no_cache", "there is no place for the cache: HOME is not set",
                    {"name a folder in GPUENV_CACHE_DIR"});
  }
  return fs::absolute(folder);
}

// Records a staged part with the sonames that its files really have.
void seal(const PartTarget& target) {
  Inventory inventory = take_inventory(target.folder);
  for (Item& item : inventory) {
    const bool loaded = item.path.starts_with("lib/") || item.path.starts_with("compat/");
    if (!loaded || !contains(item.path, ".so")) continue;
    const auto elf = read_elf(target.folder / item.path);
    if (elf && !contains(elf->soname, "/") && elf->soname.starts_with("lib"))
      item.soname = elf->soname;
  }
  for (const std::string& soname : target.part->sonames) {
    if (!has(inventory, soname, &Item::soname)) {
      throw failure("bad_archive", fmt::format("none of its libraries has the soname {}", soname),
                    {"the lock or its manifest does not describe this archive"});
    }
  }
  write_inventory(target.folder, inventory);
  flush_folders(target.folder);
}

}  // namespace

Store::Store(const Environment& environment) : root_(cache_folder(environment) / "store/v1") {}

fs::path Store::entry(const Archive& archive, const Part& part) const {
  Strings rules{part.rpath};
  for (const Placement& placement : part.place)
    rules.insert(rules.end(), {placement.from, placement.to});
  return root_ / archive.sha256 /
         (part.component + "-" + sha256_of(join(rules, "\n")).substr(0, 12));
}

std::optional<Inventory> Store::contents(const Archive& archive, const Part& part) const {
  const fs::path folder = entry(archive, part);
  auto inventory = read_inventory(folder);
  if (inventory && (inventory->empty() || !drift(folder, *inventory).empty())) inventory.reset();
  return inventory;
}

std::vector<const Part*> Store::missing_parts(const Archive& archive) const {
  std::vector<const Part*> missing;
  for (const Part& part : archive.parts) {
    if (!contents(archive, part)) missing.push_back(&part);
  }
  return missing;
}

void Store::add(const Archive& archive, const Fetch& fetch,
                const std::function<void(std::uint64_t)>& on_unpacked) const {
  make_folders(root_ / "locks");
  const Fd turn = lock_file(root_ / "locks" / archive.sha256);
  const std::vector<const Part*> parts = missing_parts(archive);
  if (parts.empty()) return;

  const Staging staging(root_);
  std::vector<PartTarget> targets;
  targets.reserve(parts.size());
  for (const Part* part : parts)
    targets.push_back({part, staging.path() / std::to_string(targets.size())});
  const fs::path file = fetch(staging.path());
  try {
    unpack(file, archive.file, targets, on_unpacked);
    for (const PartTarget& target : targets) seal(target);
  } catch (const Error& error) {
    throw error.within(archive.file);
  }

  make_folders(root_ / archive.sha256);
  for (const PartTarget& target : targets) {
    // Where locks do not work, another process may publish the same entry first. That is as good.
    const fs::path to = entry(archive, *target.part);
    if (name_taken(to) && !contents(archive, *target.part)) {
      rename_path(to, target.folder.string() + "-damaged");
    }
    if (::rename(target.folder.c_str(), to.c_str()) != 0) {
      const int cause = errno;
      if (!contents(archive, *target.part)) throw os_failure(cause, "put in place " + to.string());
    }
  }
  flush_folder(root_ / archive.sha256);
}

}  // namespace gpuenv
