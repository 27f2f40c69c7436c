#pragma once

// The record of what a folder must hold. Store entries and generations each keep one.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct Item {
  std::string path;  // Relative to the folder.
  std::uint64_t size = 0;
  std::uint64_t time = 0;  // Of the last change, in seconds.
  std::string link;        // The target, if it is a link.
  std::string soname;      // Recorded in store entries only.
};

using Inventory = std::vector<Item>;

// The files and links beneath a folder, sorted, without the record itself.
Inventory take_inventory(const fs::path& folder);
void write_inventory(const fs::path& folder, const Inventory& inventory);
// Nothing if the record is missing or damaged. Throws if a newer gpuenv wrote it.
std::optional<Inventory> read_inventory(const fs::path& folder);

// How the folder differs from its record, by name, size, time and link target: "lib/x is missing".
Strings drift(const fs::path& folder, const Inventory& recorded);

}  // namespace gpuenv
