#include "sys/staging.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/error.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view staging_prefix = "staging-";

Fd open_folder(const fs::path& folder) {
  return Fd(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Fd take_lock(Fd fd, int kind) {
  while (fd && ::flock(fd.get(), kind | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return {};
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return fd;
}

// A staging folder's process holds a lock on the file "owner" in it, which appears already locked.
// A folder with no such file is being set up, or was left a day ago by a kill at that moment.
bool abandoned(const fs::path& folder) {
  const Fd owner(::open((folder / "owner").c_str(), O_RDWR | O_CLOEXEC));
  if (owner) return ::flock(owner.get(), LOCK_EX | LOCK_NB) == 0;
  struct stat status {};
  return ::lstat(folder.c_str(), &status) == 0 && ::time(nullptr) - status.st_mtime > 86400;
}

// The file "owner" goes last, so that what a kill leaves is still known as abandoned.
void remove_tree(const fs::path& path) {
  std::error_code ignored;
  for (const std::string& name : list_folder(path)) {
    if (name != "owner") fs::remove_all(path / name, ignored);
  }
  fs::remove_all(path, ignored);
}

}  // namespace

bool is_staging_name(std::string_view name) {
  return name.starts_with(staging_prefix) && name.size() == staging_prefix.size() + 16 &&
         name.find_first_not_of("0123456789abcdef", staging_prefix.size()) == std::string::npos;
}

std::vector<fs::path> abandoned_staging(const fs::path& parent) {
  std::vector<fs::path> folders;
  for (const std::string& name : list_folder(parent)) {
    if (is_staging_name(name) && abandoned(parent / name)) folders.push_back(parent / name);
  }
  return folders;
}

Fd lock_file(const fs::path& path, LockKind kind) {
  Fd file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  // Another member of the group may have made it.
  if (!file && errno == EACCES) file = Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return take_lock(std::move(file), kind == LockKind::shared ? LOCK_SH : LOCK_EX);
}

Fd lock_folder(const fs::path& folder) { return take_lock(open_folder(folder), LOCK_EX); }

Fd try_lock_folder(const fs::path& folder) {
  Fd fd = open_folder(folder);
  return fd && ::flock(fd.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(fd) : Fd();
}

bool is_locked(const fs::path& path) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return fd && ::flock(fd.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

Staging::Staging(const fs::path& parent)
    : path_(parent / (std::string(staging_prefix) + unique_suffix())) {
  for (const fs::path& folder : abandoned_staging(parent)) remove_tree(folder);
  make_folders(path_);
  owner_ = lock_file(path_ / "new-owner");
  if (owner_) (void)::rename((path_ / "new-owner").c_str(), (path_ / "owner").c_str());
}

Staging::~Staging() {
  owner_ = Fd();  // NFS keeps a folder that holds an open file.
  remove_tree(path_);
}

Scratch::Scratch() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string name = (error ? "/tmp" : parent) / "gpuenv-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw os_failure(errno, "create the folder " + name);
  path_ = name;
}

Scratch::~Scratch() { remove_tree(path_); }

}  // namespace gpuenv
