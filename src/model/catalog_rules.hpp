#pragma once

// Readers of each kind of data file. For catalog_reader.cpp.

#include "model/catalog.hpp"

namespace gpuenv {

void read_libraries(const JsonIn& json, Catalog& catalog);
void read_drivers(const JsonIn& json, Catalog& catalog);
void read_gpus(const JsonIn& json, Catalog& catalog);
// Its rows are checked against the rules, so those must be in the catalog.
void read_framework(const JsonIn& json, Catalog& catalog);
// Once all frameworks are in: the names that this file's rows depend on must be among them.
void check_dependencies(const JsonIn& json, const Catalog& catalog);

void require_source(const JsonIn& row);

// Adds an item, in the place of an earlier one that is the same.
template <typename Item, typename Same>
void overlay(std::vector<Item>& items, Item item, Same same) {
  const auto earlier =
      std::ranges::find_if(items, [&](const Item& other) { return same(other, item); });
  if (earlier == items.end()) {
    items.push_back(std::move(item));
  } else {
    *earlier = std::move(item);
  }
}

}  // namespace gpuenv
