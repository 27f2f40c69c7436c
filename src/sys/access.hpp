#pragma once

// Who may use a file: modes, groups and the umask.

#include "sys/files.hpp"

namespace gpuenv {

// While it lives, new files and folders are as open as `model`, a folder, whatever the user's umask
// is. It does nothing if there is no such folder.
class UmaskOf {
 public:
  explicit UmaskOf(const fs::path& model);
  UmaskOf(const UmaskOf&) = delete;
  UmaskOf& operator=(const UmaskOf&) = delete;
  ~UmaskOf();

 private:
  std::optional<mode_t> earlier_;
};

// Gives a folder, and the folders beneath it, the group of `model`, as far as that is allowed.
void copy_group(const fs::path& model, const fs::path& folder);

// Lets all who may read `folder` read the files, and run those that are programs. It never takes a
// permission away, since a file may be hard-linked elsewhere. Another user's file is copied first.
void open_to_readers_of(const fs::path& folder, const std::vector<fs::path>& files);

// Whether someone who can reach `place` cannot reach `path`, going by the modes of their folders.
bool is_more_private(const fs::path& path, const fs::path& place);

}  // namespace gpuenv
