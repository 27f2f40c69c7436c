#include "sys/access.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace gpuenv {
namespace {

// Besides its owner, a path is for everyone, for those who are in all of some groups, or for
// nobody.
struct Audience {
  bool nobody = false;
  std::set<gid_t> groups;
};

void narrow(Audience& audience, const fs::path& path) {
  for (fs::path up = path; up.has_relative_path(); up = up.parent_path()) {
    struct stat status {};
    if (::stat(up.c_str(), &status) != 0 || (status.st_mode & S_IXOTH) != 0) continue;
    if ((status.st_mode & S_IXGRP) == 0) audience.nobody = true;
    audience.groups.insert(status.st_gid);
  }
}

Audience audience_of(const fs::path& path) {
  Audience audience;
  narrow(audience, fs::absolute(path));
  narrow(audience, real_path(path));
  return audience;
}

void replace_with_copy(const fs::path& file, mode_t mode) {
  const fs::path copy = file.string() + "." + unique_suffix();
  File to = File::create(copy, mode);
  read_in_pieces(file, [&](std::string_view bytes) { to.write_behind(bytes); });
  fs::last_write_time(copy, fs::last_write_time(file));
  to.flush();
  rename_path(copy, file);
}

}  // namespace

UmaskOf::UmaskOf(const fs::path& model) {
  struct stat status {};
  if (::stat(model.c_str(), &status) == 0) earlier_ = ::umask(~status.st_mode & 0077U);
}

UmaskOf::~UmaskOf() {
  if (earlier_) ::umask(*earlier_);
}

void copy_group(const fs::path& model, const fs::path& folder) {
  struct stat wanted {};
  struct stat present {};
  if (::stat(model.c_str(), &wanted) != 0 || ::stat(folder.c_str(), &present) != 0 ||
      wanted.st_gid == present.st_gid)
    return;
  const auto same_owner = static_cast<uid_t>(-1);
  if (::chown(folder.c_str(), same_owner, wanted.st_gid) != 0) return;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_symlink() && entry.is_directory())
      (void)!::chown(entry.path().c_str(), same_owner, wanted.st_gid);
  }
}

void open_to_readers_of(const fs::path& folder, const std::vector<fs::path>& files) {
  struct stat outer {};
  if (::stat(folder.c_str(), &outer) != 0) throw os_failure(errno, "read " + folder.string());
  for (const fs::path& file : files) {
    struct stat status {};
    if (::lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    mode_t wanted = outer.st_mode & (S_IRGRP | S_IROTH);
    // To a file of another group, the folder's group counts as "others".
    if (wanted != 0 && status.st_gid != outer.st_gid) wanted |= S_IROTH;
    if ((status.st_mode & S_IXUSR) != 0) wanted |= wanted >> 2U;
    const mode_t mode = status.st_mode & 0777U;
    if ((mode & wanted) == wanted || ::chmod(file.c_str(), mode | wanted) == 0) continue;
    if (status.st_uid == ::geteuid()) continue;  // The file system has no modes.
    replace_with_copy(file, mode);
    ::chmod(file.c_str(), mode | wanted);
  }
}

bool is_more_private(const fs::path& path, const fs::path& place) {
  const Audience inner = audience_of(path);
  const Audience outer = audience_of(place);
  return !outer.nobody &&
         (inner.nobody || !std::includes(outer.groups.begin(), outer.groups.end(),
                                         inner.groups.begin(), inner.groups.end()));
}

}  // namespace gpuenv
