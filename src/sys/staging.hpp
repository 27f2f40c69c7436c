#pragma once

#include "sys/files.hpp"

namespace gpuenv {

enum class LockKind { exclusive, shared };

// Takes a lock on a file, which it makes if need be, and holds it while the result
// lives. Locks only save work: where they do not function the result is empty and the caller goes
// on, since renames keep things correct.
Fd lock_file(const fs::path& path, LockKind kind = LockKind::exclusive);

// The same for a folder that is to hold no file of gpuenv's own.
Fd lock_folder(const fs::path& folder);
// Empty, at once, if another holds it.
Fd try_lock_folder(const fs::path& folder);
// Whether another process holds a lock on the file now.
bool is_locked(const fs::path& path);

// Whether a Staging could have this name. A user's "staging-notes" is none.
bool is_staging_name(std::string_view name);

// The staging folders in `parent` whose process was killed.
std::vector<fs::path> abandoned_staging(const fs::path& parent);

// A private folder that is removed with all in it when this goes out of scope. Making one also
// removes those in the same parent whose process was killed.
class Staging {
 public:
  explicit Staging(const fs::path& parent);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Fd owner_;
};

// A private folder under TMPDIR that is removed with all in it when this goes out of scope.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace gpuenv
