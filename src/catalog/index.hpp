#pragma once

// The built-in catalog in pieces that can be loaded one at a time. indexer.cpp writes them as
// source code. Only the binary that was built with them reads them, so the encoding is no stored
// format.

#include <span>

#include "model/catalog.hpp"

namespace gpuenv {

// Lists of names are words with a space before and after each.
struct IndexEntry {
  std::string_view names;  // All the spellings that mean it.
  std::string_view uses;   // The entries that a plan with it may need.
  std::string_view bytes;
};

// The rules come first. Then each framework, and each family's bundles, has an entry.
std::span<const IndexEntry> builtin_index();

std::string encode(const Catalog& piece);
Catalog decode(std::string_view bytes);

}  // namespace gpuenv
