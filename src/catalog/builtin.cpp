#include "catalog/builtin.hpp"

#include <iterator>

#include "catalog/index.hpp"

namespace gpuenv {
namespace {

// Marks the name's entry and all that it uses. False if there is no such entry.
bool mark(const std::string& name, std::vector<bool>& wanted) {
  const auto index = builtin_index();
  const std::string word = " " + name + " ";
  const auto entry = std::ranges::find_if(
      index, [&](const IndexEntry& next) { return contains(next.names, word); });
  if (entry == index.end()) return false;
  const auto position = static_cast<size_t>(entry - index.begin());
  if (wanted[position]) return true;
  wanted[position] = true;
  for (const std::string& used : words(entry->uses)) mark(used, wanted);
  return true;
}

Catalog load(const std::vector<bool>& wanted) {
  const auto index = builtin_index();
  Catalog catalog = decode(index.front().bytes);
  for (size_t i = 1; i < index.size(); ++i) {
    if (!wanted[i]) continue;
    Catalog piece = decode(index[i].bytes);
    std::ranges::move(piece.frameworks, std::back_inserter(catalog.frameworks));
    std::ranges::move(piece.bundles, std::back_inserter(catalog.bundles));
  }
  return catalog;
}

}  // namespace

Catalog builtin_catalog() { return load(std::vector<bool>(builtin_index().size(), true)); }

Catalog builtin_catalog_for(const Strings& names) {
  std::vector<bool> wanted(builtin_index().size());
  for (const std::string& name : names) {
    if (!mark(name, wanted)) return builtin_catalog();
  }
  return load(wanted);
}

}  // namespace gpuenv
