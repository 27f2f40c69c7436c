#pragma once

// The record of what a folder must hold. Store entries and generations each keep one.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "sys/files.hpp"

namespace gpuenv {

constexpr std::string_view inventory_name = "inventory.json";

struct Item {
  std::string path;  // Relative to the folder.
  std::uint64_t size = 0;
  std::uint64_t time = 0;  // Of the last change, in nanoseconds.
  std::string link;        // The target, if it is a link.
  std::string soname;
  std::string checksum;
};

using Inventory = std::vector<Item>;

// The files and links beneath a folder, sorted, without the record itself. It reads no file.
Inventory take_inventory(const fs::path& folder);
std::string inventory_text(const Inventory& inventory);
void write_inventory(const fs::path& folder, const Inventory& inventory);
// Whether the record's own text is as gpuenv writes it.
bool is_record_unedited(const fs::path& folder, const Inventory& recorded);
// Nothing if the record is missing or damaged. Throws if a newer gpuenv wrote it.
std::optional<Inventory> read_inventory(const fs::path& folder);

struct Drift {
  std::string path;
  std::string kind;  // "missing", "changed" or "added"; prefixes have further kinds.
};

enum class Comparison { quick, content };

// Whether a file in `folder` is as it was recorded. A quick comparison goes by size, time and link
// target, and reads the file only if its time alone differs, as it does after tar or a copy.
bool is_as_recorded(const fs::path& folder, const Item& present, const Item& recorded,
                    Comparison comparison = Comparison::quick);

// How the folder differs from its record, by a quick comparison.
std::vector<Drift> drift(const fs::path& folder, const Inventory& recorded);

// Reads every file. One whose content is wrong gets a new time, where that is allowed, so that
// `drift` sees it from then on, under all its names. Returns their paths.
Strings mark_wrong_content(const fs::path& folder, const Inventory& recorded);

}  // namespace gpuenv
