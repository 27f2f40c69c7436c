#pragma once

#include "prefix/prefix.hpp"

namespace gpuenv {

// A command's turn at a prefix: it reads and changes the prefix only while this lives. Where file
// locks do not work, or the prefix cannot be written, the command goes on without one.
//
// It makes the prefix's folder if need be, and takes away what it made if nothing was installed.
class PrefixLock {
 public:
  // `on_wait` is called if another process has the turn.
  PrefixLock(const Prefix& prefix, const std::function<void()>& on_wait);
  PrefixLock(const PrefixLock&) = delete;
  PrefixLock& operator=(const PrefixLock&) = delete;
  ~PrefixLock();

  [[nodiscard]] bool held() const { return static_cast<bool>(lock_); }

  static fs::path file_of(const Prefix& prefix) { return prefix.folder() / ".gpuenv/lock"; }

 private:
  Prefix prefix_;
  std::vector<fs::path> made_;
  Fd lock_;
};

}  // namespace gpuenv
