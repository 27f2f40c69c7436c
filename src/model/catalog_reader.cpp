#include <fmt/core.h>

#include "model/catalog_rules.hpp"

namespace gpuenv {
namespace {

void read_pins(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "pins"});
  for (const JsonIn& row : json["pins"].items()) {
    row.allow_keys({"framework", "releases", "requires", "note", "source"});
    require_source(row);
    const std::string requirement = row["requires"].text();
    if (requirement.empty() || requirement.starts_with('-'))
      row["requires"].fail("expected a requirement such as \"numpy<2\"");
    catalog.pins.push_back({row["framework"].text(), row["releases"].range(), requirement});
  }
}

void add_bundle(const JsonIn& json, Catalog& catalog) {
  Bundle bundle = read_bundle(json);
  const auto family = std::ranges::find(catalog.families, bundle.family, &Family::name);
  if (family == catalog.families.end()) json["family"].fail("no 'libraries' file has this family");
  if (family->platform == "cuda") {
    const Version cuda = json["cuda"].version();
    const Version& ruled = family->role == Family::Role::toolkit ? bundle.version : cuda;
    if (family->role != Family::Role::library && catalog.toolkit(ruled) == nullptr) {
      json["cuda"].fail(
          fmt::format("no 'drivers' file has a row for CUDA {}", ruled.head(2).text()));
    }
  }
  for (const JsonIn& archive : json.items("archives")) {
    for (const JsonIn& part : archive.items("parts")) {
      const std::string name = part.text("component");
      if (name != licence_component && catalog.component(name) == nullptr) {
        part["component"].fail(fmt::format("no component is named '{}'", name));
      }
    }
  }
  overlay(catalog.bundles, std::move(bundle), [](const Bundle& a, const Bundle& b) {
    return a.family == b.family && a.version == b.version && a.cuda == b.cuda && a.arch == b.arch &&
           a.archives.front().source == b.archives.front().source;
  });
}

}  // namespace

Catalog read_catalog(const std::vector<DataFile>& files, Catalog catalog) {
  // Builds and bundles are checked against the rules, so they wait until all rules are in.
  std::vector<JsonIn> frameworks;
  std::vector<JsonIn> bundles;
  for (const DataFile& file : files) {
    const JsonIn json = JsonIn::parse(file.text, file.origin, "bad_data");
    json.check_schema();
    const std::string kind = json["kind"].one_of(
        {"framework", "package", "bundle", "libraries", "drivers", "gpus", "pins"});
    if (kind == "pins") read_pins(json, catalog);
    if (kind == "libraries") read_libraries(json, catalog);
    if (kind == "drivers") read_drivers(json, catalog);
    if (kind == "gpus") read_gpus(json, catalog);
    if (kind == "framework" || kind == "package") frameworks.push_back(json);
    if (kind == "bundle") bundles.push_back(json);
  }
  std::stable_partition(frameworks.begin(), frameworks.end(),
                        [](const JsonIn& json) { return json.text("kind") != "package"; });
  for (const JsonIn& json : frameworks) read_framework(json, catalog);
  for (const JsonIn& json : frameworks) check_dependencies(json, catalog);
  for (const JsonIn& json : bundles) add_bundle(json, catalog);
  return catalog;
}

}  // namespace gpuenv
