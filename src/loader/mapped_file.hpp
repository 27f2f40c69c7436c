#pragma once

#include <sys/stat.h>

#include <string_view>

#include "sys/files.hpp"

namespace gpuenv {

// A file's bytes, of which only the pages that are looked at are read. Anything but a regular file
// has none.
class MappedFile {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Why it could not be opened, as an errno; 0 if it could.
  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] const struct stat& status() const { return status_; }
  [[nodiscard]] bool same_file(const MappedFile& other) const {
    return status_.st_dev == other.status_.st_dev && status_.st_ino == other.status_.st_ino;
  }

 private:
  std::string_view bytes_;
  int error_ = 0;
  struct stat status_ {};
};

}  // namespace gpuenv
