#pragma once

#include <string>

#include "sys/files.hpp"

namespace gpuenv {

// The folder that stands for "/": the real one, or a miniature machine. Paths given to it and
// taken from it are as that machine would spell them.
class Root {
 public:
  explicit Root(const fs::path& folder = "/") : folder_(real_path(folder)) {}

  [[nodiscard]] bool is_real() const { return folder_ == "/"; }
  // The path by which this process reaches the file.
  [[nodiscard]] fs::path operator/(const fs::path& path) const {
    return folder_ / path.relative_path();
  }
  // Empty if it cannot be read.
  [[nodiscard]] std::string read(const fs::path& path) const {
    return try_read_file(*this / path).value_or("");
  }
  // With links resolved; empty if it does not exist or leads out of the root.
  [[nodiscard]] fs::path resolve(const fs::path& path) const {
    const fs::path real = real_path(*this / path);
    if (real.empty() || !lies_within(real, folder_)) return {};
    return is_real() ? real : "/" / real.lexically_relative(folder_);
  }

 private:
  fs::path folder_;
};

}  // namespace gpuenv
