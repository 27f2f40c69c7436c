#pragma once

// Readers of the files that builds and bundles are checked against. For catalog_reader.cpp.

#include "model/catalog.hpp"

namespace gpuenv {

void read_libraries(const JsonIn& json, Catalog& catalog);
void read_drivers(const JsonIn& json, Catalog& catalog);
void read_gpus(const JsonIn& json, Catalog& catalog);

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
