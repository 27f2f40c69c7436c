// Replacing a file in one step, and setting one aside. They are declared in files.hpp.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "sys/files.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

fs::path behind_links(const fs::path& path) {
  const fs::path real = link_target(path).empty() ? fs::path() : real_path(path);
  return real.empty() ? path : real;
}

// Module systems and editors pass over a name that starts with a dot and ends with a tilde.
fs::path temporary_of(const fs::path& file, const std::string& mark) {
  return file.parent_path() /
         fmt::format(".{}.gpuenv-{}~", file.filename().string().substr(0, 200), mark);
}

// Writers take turns at one name, so that what a kill leaves is used up by the next of them.
constexpr const char* usual_mark = "new";

void copy_ownership(const fs::path& from, const fs::path& to) {
  struct stat old {};
  if (::stat(from.c_str(), &old) != 0) return;
  // Only root may give a file away, and only a member may give it to a group.
  if (::chown(to.c_str(), old.st_uid, old.st_gid) != 0)
    (void)!::chown(to.c_str(), static_cast<uid_t>(-1), old.st_gid);
  ::chmod(to.c_str(), old.st_mode & 0777U);
}

}  // namespace

void replace_file(const fs::path& path, std::string_view bytes) {
  const fs::path file = behind_links(path);
  const Fd turn = try_lock_folder(fs::absolute(file).parent_path());
  const fs::path temporary = temporary_of(file, turn ? usual_mark : unique_suffix());
  try {
    ::unlink(temporary.c_str());
    write_file(temporary, bytes);
    copy_ownership(file, temporary);
    rename_path(temporary, file);
  } catch (const Error& error) {
    ::unlink(temporary.c_str());
    throw error.within(fmt::format("{} was not written", path.string()));
  }
}

void discard_unfinished_replacement(const fs::path& path) {
  const fs::path temporary = temporary_of(behind_links(path), usual_mark);
  if (!name_taken(temporary)) return;
  if (const Fd turn = try_lock_folder(fs::absolute(temporary).parent_path()))
    ::unlink(temporary.c_str());
}

fs::path backup_name(const fs::path& path) {
  for (unsigned number = 1;; ++number) {
    fs::path name = fmt::format("{}.~{}~", path.string(), number);
    if (!name_taken(name)) return name;
  }
}

fs::path set_aside(const fs::path& file, const fs::path& place) {
  if (place.has_parent_path()) make_folders(place.parent_path());
  fs::path name = backup_name(place);
  rename_path(file, name);
  return name;
}

fs::path back_up(const fs::path& file) {
  fs::path name = backup_name(file);
  write_file(name, read_file(file), static_cast<mode_t>(fs::status(file).permissions()));
  return name;
}

}  // namespace gpuenv
