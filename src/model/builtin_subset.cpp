#include <fmt/core.h>

#include "model/catalog.hpp"

namespace gpuenv {
namespace {

// Only the start of a file is searched, so this costs nothing for a large one.
bool is_framework(const DataFile& file) {
  return contains(file.text.substr(0, 60), R"("kind": "framework")");
}

// A framework file's text up to the end of its name.
std::string_view head_of(const DataFile& file) {
  return file.text.substr(0, file.text.find(',', file.text.find(R"("name")")));
}

bool mentions(const DataFile& file, std::string_view name) {
  return contains(file.text, fmt::format("\"{}\"", name));
}

// Whether it is the file's name or alias, or one of its packages.
bool catalogues(const DataFile& file, std::string_view name) {
  return mentions({"", file.text.substr(0, file.text.find("\"builds\""))}, name) ||
         contains(file.text, fmt::format(R"("package": "{}")", name));
}

// manifests/FAMILY-VERSION...json
std::string family_of(const DataFile& file) {
  const std::string name = file.origin.substr(file.origin.find('/') + 1);
  return name.substr(0, name.find_first_of("0123456789") - 1);
}

void add_family(Strings& families, const std::string& family, const Catalog& catalog) {
  if (has(families, family)) return;
  families.push_back(family);
  add_family(families, catalog.family(family)->platform, catalog);
  for (const Component& component : catalog.components) {
    if (component.family != family) continue;
    for (const std::string& name : component.needs)
      add_family(families, catalog.component(name)->family, catalog);
  }
}

// The families that the names, or the builds of the catalog's frameworks, can ask for.
Strings reachable_families(const Strings& names, const Catalog& catalog) {
  Strings families;
  for (const std::string& name : names) {
    if (const Family* family = catalog.family(name)) add_family(families, family->name, catalog);
  }
  for (const Framework& framework : catalog.frameworks) {
    for (const Build& build : framework.builds) {
      for (const std::string& soname : build.sonames)
        add_family(families, catalog.component_of(soname)->family, catalog);
      for (const std::string& name : build.also)
        add_family(families, catalog.component(name)->family, catalog);
    }
  }
  for (const Family& family : catalog.families) {
    if (family.role == Family::Role::driver && !names.empty())
      families.push_back(family.name);  // For advice.
  }
  return families;
}

}  // namespace

Catalog builtin_catalog_for(const Strings& names) {
  const std::vector<DataFile> all = builtin_data();
  std::vector<DataFile> rules;
  std::vector<DataFile> named;
  for (const DataFile& file : all) {
    if (!file.origin.starts_with("compat/")) continue;
    if (!is_framework(file)) rules.push_back(file);
    if (is_framework(file) &&
        std::ranges::any_of(names, [&](const auto& name) { return catalogues(file, name); }))
      named.push_back(file);
  }
  // A package's file may hold only some of a framework's builds: tensorflow-rocm's does.
  for (const DataFile& file : all) {
    const auto same_name = [&](const DataFile& other) { return head_of(other) == head_of(file); };
    if (is_framework(file) && !has(named, file.origin, &DataFile::origin) &&
        std::ranges::any_of(named, same_name))
      named.push_back(file);
  }
  std::ranges::sort(named, {}, &DataFile::origin);
  // A framework that runs on another needs that one too, and is rare enough to load all for.
  if (std::ranges::any_of(named, [](const DataFile& file) { return mentions(file, "through"); }))
    return read_catalog(all);
  rules.insert(rules.end(), named.begin(), named.end());
  Catalog catalog = read_catalog(rules);
  const bool known = std::ranges::all_of(names, [&](const std::string& name) {
    return catalog.framework(name) != nullptr || catalog.family(name) != nullptr ||
           catalog.framework_of_package(name) != nullptr;
  });
  if (!known) return read_catalog(all);

  const Strings families = reachable_families(names, catalog);
  // One at a time, so that each is parsed in the memory that the last one freed.
  for (const DataFile& file : all) {
    if (file.origin.starts_with("manifests/") && has(families, family_of(file)))
      catalog = read_catalog({file}, std::move(catalog));
  }
  return catalog;
}

}  // namespace gpuenv
