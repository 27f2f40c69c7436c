#pragma once

#include <string>

#include "sys/files.hpp"

namespace gpuenv {

// A file that gpuenv did not write, or that was edited since, and that a command would otherwise
// have replaced or deleted.
struct KeptFile {
  fs::path path;
  fs::path place;      // Where its content is now. It equals `path` if the file was left alone.
  std::string reason;  // What follows the path in a sentence: "was edited".
};

// Where a prefix keeps such files if they cannot stay beside the original.
inline fs::path set_aside_folder(const fs::path& prefix) { return prefix / ".gpuenv/set-aside"; }

}  // namespace gpuenv
