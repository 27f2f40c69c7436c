#pragma once

// Reads a zip file from the front, as it arrives, which libarchive can do only on one core.

#include <optional>
#include <string>

#include "sys/input.hpp"

namespace gpuenv {

struct ZipEntry {
  std::string name;
  bool deflated = false;
  std::uint64_t offset = 0;  // Of its data.
  std::uint64_t packed_size = 0;
  std::uint64_t size = 0;
};

// The entry whose header starts at `offset`; the next starts behind its data. Nothing at the end,
// and for an entry that cannot be read this way, such as one whose size is not in its header.
std::optional<ZipEntry> zip_entry_at(const Input& input, std::uint64_t offset);

}  // namespace gpuenv
