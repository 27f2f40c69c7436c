#include "python/guard.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"
#include "python/records.hpp"
#include "sys/interrupt.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

constexpr std::array install_folders{"bin",   "etc", "include", "lib",
                                     "lib64", "man", "sbin",    "share"};
constexpr std::uintmax_t largest_copy = std::uintmax_t{4} << 20U;

fs::path guard_folder(const fs::path& prefix) { return prefix / ".gpuenv/guard"; }

// Adds the files and links in a folder, by their paths under `root`. False if there are too many.
bool collect(const fs::path& root, const fs::path& folder, size_t most,
             std::vector<fs::path>& files) {
  for (const std::string& name : list_folder(root / folder)) {
    struct stat status {};
    if (name == "__pycache__" || ::lstat((root / folder / name).c_str(), &status) != 0) continue;
    if (!S_ISDIR(status.st_mode)) {
      files.push_back(folder / name);
    } else if (!collect(root, folder / name, most, files)) {
      return false;
    }
    if (files.size() > most) return false;
  }
  return true;
}

// Where a hard link is not allowed, a small file is copied.
bool hold(const fs::path& file, const fs::path& twin) {
  if (::link(file.c_str(), twin.c_str()) == 0 || errno == ENOENT) return true;
  std::error_code error;
  if (!link_target(file).empty() || !is_file(file)) return true;
  if (fs::file_size(file, error) > largest_copy || !fs::copy_file(file, twin, error)) return false;
  fs::last_write_time(twin, fs::last_write_time(file));
  return true;
}

bool is_unchanged(const fs::path& file, const fs::path& twin) {
  struct stat now {};
  struct stat held {};
  if (::lstat(file.c_str(), &now) != 0 || ::lstat(twin.c_str(), &held) != 0) return false;
  if (now.st_dev == held.st_dev && now.st_ino == held.st_ino) return true;
  if (now.st_size != held.st_size || link_target(file) != link_target(twin)) return false;
  const auto text = S_ISLNK(now.st_mode) ? std::optional<std::string>("") : try_read_file(file);
  return text && (S_ISLNK(now.st_mode) || text == try_read_file(twin));
}

void put_back(const fs::path& twin, const fs::path& file) {
  if (::rename(twin.c_str(), file.c_str()) == 0) return;
  ::unlink(file.c_str());  // It is on another file system.
  fs::copy_file(twin, file);
}

void unhide_packages(const fs::path& prefix, const fs::path& guard) {
  for (const fs::path& info : cut_off_packages(guard)) {
    if (is_wholly_installed(prefix, info)) continue;
    std::vector<fs::path> files;
    collect(guard, info, SIZE_MAX, files);
    for (const fs::path& file : files) {
      make_folders((prefix / file).parent_path());
      if (!name_taken(prefix / file)) hold(guard / file, prefix / file);
    }
  }
}

}  // namespace

std::vector<fs::path> set_guard(const fs::path& prefix) {
  const Staging staging(prefix / ".gpuenv");
  const fs::path staged = staging.path() / "guard";
  make_folders(staged);
  std::vector<fs::path> left_out;
  for (const std::string& name : list_folder(prefix)) {
    const bool usual = has(install_folders, name);
    const bool is_link = !link_target(prefix / name).empty();
    std::vector<fs::path> files;
    if (!is_folder(prefix / name) || (is_link && (!usual || name == "lib64"))) {
      files.emplace_back(name);
    } else if (!name.starts_with('.') &&
               !collect(prefix, name, usual ? SIZE_MAX : most_guarded_in_other_folder, files)) {
      left_out.push_back(prefix / name);
      continue;
    }
    fs::path made;
    for (const fs::path& file : files) {
      throw_if_interrupted();
      if (file.parent_path() != made) make_folders(staged / (made = file.parent_path()));
      if (!hold(prefix / file, staged / file)) add_once(left_out, prefix / name);
    }
  }
  rename_path(staged, guard_folder(prefix));
  return left_out;
}

std::vector<fs::path> hide_cut_off_packages(const fs::path& prefix) {
  std::vector<fs::path> hidden = cut_off_packages(guard_folder(prefix));
  for (const fs::path& info : hidden) {
    std::vector<fs::path> files;
    collect(guard_folder(prefix), info, SIZE_MAX, files);
    std::error_code ignored;
    for (const fs::path& file : files) {
      fs::remove(prefix / file, ignored);
      for (fs::path up = (prefix / file).parent_path();
           lies_within(up, prefix / info) && ::rmdir(up.c_str()) == 0;)
        up = up.parent_path();
    }
  }
  return hidden;
}

std::vector<KeptFile> release_guard(const fs::path& prefix) {
  const fs::path guard = guard_folder(prefix);
  if (!is_folder(guard)) return {};
  unhide_packages(prefix, guard);
  std::vector<fs::path> files;
  collect(guard, "", SIZE_MAX, files);
  std::erase_if(files,
                [&](const fs::path& file) { return is_unchanged(prefix / file, guard / file); });
  std::vector<KeptFile> kept;
  if (!files.empty()) {
    const InstalledFiles before(guard);
    const InstalledFiles now(prefix);
    std::erase_if(files, [&](const fs::path& file) { return before.is_as_installed(file); });
    for (const fs::path& file : files) {
      // Inside a package, the old file would mix two releases.
      if (!before.lists(file) && now.is_as_installed(file) &&
          !contains(file.string(), "/site-packages/")) {
        put_back(guard / file, prefix / file);
        now.disown(file);
        kept.push_back({prefix / file, prefix / file, "has the name of one of a package's files"});
      } else {
        kept.push_back({prefix / file, set_aside(guard / file, set_aside_folder(prefix) / file),
                        before.lists(file) ? "was edited, and pip has replaced its package"
                                           : "was replaced or deleted while pip ran"});
      }
    }
  }
  const Staging staging(prefix / ".gpuenv");
  rename_path(guard, staging.path() / "guard");
  return kept;
}

}  // namespace gpuenv
