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

std::vector<fs::path> abandoned_staging(const fs::path& parent) {
  std::vector<fs::path> folders;
  for (const std::string& name : list_folder(parent)) {
    if (name.starts_with(staging_prefix) && abandoned(parent / name))
      folders.push_back(parent / name);
  }
  return folders;
}

Fd lock_file(const fs::path& path, LockKind kind) {
  return take_lock(Fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)),
                   kind == LockKind::shared ? LOCK_SH : LOCK_EX);
}

Fd lock_folder(const fs::path& folder) {
  return take_lock(Fd(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)), LOCK_EX);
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
