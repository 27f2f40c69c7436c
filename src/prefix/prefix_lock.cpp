#include "prefix/prefix_lock.hpp"

#include <sys/stat.h>

#include "sys/staging.hpp"

namespace gpuenv {
namespace {

bool is_same_file(const Fd& fd, const fs::path& path) {
  struct stat held {};
  struct stat named {};
  return ::fstat(fd.get(), &held) == 0 && ::stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void note_missing(const fs::path& path, std::vector<fs::path>& missing) {
  if (name_taken(path)) return;
  note_missing(path.parent_path(), missing);
  add_once(missing, path);
}

}  // namespace

// The process before this one may delete the file and its folders: `remove`, or a first install
// that failed. The lock on a deleted file is worth nothing, so it is taken again.
PrefixLock::PrefixLock(const Prefix& prefix, const std::function<void()>& on_wait)
    : prefix_(prefix) {
  const fs::path file = file_of(prefix);
  if (is_locked(file)) on_wait();
  for (int vanished = 0; vanished < 3;) {
    note_missing(file.parent_path() / "generations", made_);
    note_missing(file, made_);
    std::error_code ignored;
    fs::create_directories(file.parent_path(), ignored);
    lock_ = lock_file(file);
    if (lock_ ? is_same_file(lock_, file) : name_taken(file.parent_path())) return;
    if (!lock_) ++vanished;  // Or the folder cannot be made at all.
  }
}

PrefixLock::~PrefixLock() {
  if (prefix_.current()) return;
  for (auto path = made_.rbegin(); path != made_.rend(); ++path) (void)::remove(path->c_str());
}

}  // namespace gpuenv
