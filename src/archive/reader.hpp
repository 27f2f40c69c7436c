#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "sys/files.hpp"

namespace gpuenv {

// A regular file of an archive, or a second name for an earlier one.
struct Member {
  std::string path;     // Relative, with no "." or ".." in it.
  std::string same_as;  // For a hard link: the earlier member's path.
  bool executable = false;
  std::function<std::string_view()> read;  // The next bytes; empty at the end.
};

// Visits the files of a wheel, a .conda package or a compressed tar file, whose kind `name` tells.
// Links and special files are not passed on, but a member or link that would leave the archive's
// folder is refused, wanted or not. `on_bytes` hears how much of the file has been consumed.
void read_members(const fs::path& file, const std::string& name,
                  const std::function<void(const Member&)>& visit,
                  const std::function<void(std::uint64_t)>& on_bytes);

}  // namespace gpuenv
