#pragma once

// The parts of an ELF file that tell what it needs, read without mapping the whole.

#include <deque>
#include <string>

#include "loader/extent.hpp"
#include "loader/image.hpp"

namespace gpuenv {

constexpr std::uint64_t most_name_bytes = std::uint64_t{128} << 20U;

// As parse_image, but without symbols, relocations and the versions that it defines. Its views
// point into `copies`.
Image read_image(const Input& file, std::deque<std::string>& copies);

class Sections {
 public:
  explicit Sections(const Input& file);

  // A file loads without its table of sections, and some tools remove it.
  [[nodiscard]] bool stripped() const { return table_.empty(); }
  [[nodiscard]] bool cut_short() const { return cut_short_; }
  // Empty if there is none.
  [[nodiscard]] Extent find(std::string_view name) const;

 private:
  std::string table_;
  std::string names_;
  bool cut_short_ = false;
};

}  // namespace gpuenv
