#include <fmt/core.h>

#include "model/catalog_rules.hpp"

namespace gpuenv {
namespace {

std::vector<Need> read_needs(const JsonIn& json, const Catalog& catalog) {
  std::vector<Need> needs;
  for (const auto& [family, need] : json.members()) {
    need.allow_keys({"tested", "range"});
    if (!has(catalog.families, family, &Family::name))
      need.fail("no 'libraries' file has this family");
    needs.push_back({family, need.version("tested"), need["range"].range()});
  }
  return needs;
}

void check_references(const JsonIn& row, const Build& build, const Catalog& catalog) {
  const Need* toolkit = toolkit_need(build);
  if (toolkit == nullptr || !toolkit->tested.known()) {
    row["needs"].fail("it must hold 'cuda' or 'rocm', with a tested version");
  }
  if (toolkit->family == "cuda" && catalog.toolkit(toolkit->tested) == nullptr) {
    row["needs"]["cuda"]["tested"].fail("no 'drivers' file has a row for this CUDA release");
  }
  if (toolkit->family != "cuda" && !(build.sass.empty() && build.ptx.empty())) {
    row.fail("'sass' and 'ptx' are for CUDA builds; a ROCm build has 'gfx'");
  }
  for (const JsonIn& soname : row.items("sonames")) {
    if (catalog.component_of(soname.text()) == nullptr) soname.fail("no component has this file");
  }
  for (const JsonIn& name : row.items("also")) {
    if (catalog.component(name.text()) == nullptr) name.fail("no component has this name");
  }
}

Build read_build(const JsonIn& row, const Catalog& catalog) {
  row.allow_keys({"releases", "variant", "package", "default", "libraries", "python", "install",
                  "needs", "sonames", "also", "sass", "ptx", "partly_ptx", "gfx", "glibc",
                  "through", "verified", "note", "source"});
  require_source(row);
  Build build{.releases = row.versions("releases"),
              .variant = row.text("variant"),
              .package = row.text("package"),
              .is_default = row.flag("default"),
              .own_libraries =
                  row.find("libraries") && row["libraries"].one_of({"wheel", "prefix"}) == "wheel",
              .python = row.text("python"),
              .install = row["install"].text(),
              .sonames = row.texts("sonames"),
              .also = row.texts("also"),
              .sass = row.versions("sass"),
              .ptx = row.versions("ptx"),
              .partly_ptx = row.versions("partly_ptx"),
              .gfx = row.texts("gfx"),
              .glibc = row.version("glibc")};
  if (build.releases.empty()) row.fail("a build needs at least one entry in 'releases'");
  std::sort(build.releases.begin(), build.releases.end());
  if (const auto through = row.find("through")) {
    row.allow_keys({"releases", "python", "install", "through", "verified", "note", "source"});
    through->allow_keys({"name", "range"});
    build.through = (*through)["name"].text();
    build.through_range = (*through)["range"].range();
    return build;
  }
  build.needs = read_needs(row["needs"], catalog);
  check_references(row, build, catalog);
  return build;
}

void read_framework(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "name", "aliases", "distributions", "builds"});
  const std::string name = json["name"].text();
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    json["name"].fail("a name is made of lower-case letters, digits and hyphens");
  }
  auto framework = std::ranges::find(catalog.frameworks, name, &Framework::name);
  if (framework == catalog.frameworks.end()) {
    framework = catalog.frameworks.insert(framework, {.name = name, .distributions = {name}});
  }
  if (json.find("distributions")) framework->distributions = json.texts("distributions");
  for (const std::string& alias : json.texts("aliases")) add_once(framework->aliases, alias);
  // Only rows of earlier files are replaced.
  const auto earlier_count = static_cast<std::ptrdiff_t>(framework->builds.size());
  for (const JsonIn& row : json["builds"].items()) {
    Build build = read_build(row, catalog);
    std::for_each_n(framework->builds.begin(), earlier_count, [&](Build& earlier) {
      if (earlier.variant != build.variant) return;
      std::erase_if(earlier.releases, [&](const Version& v) { return has(build.releases, v); });
    });
    framework->builds.push_back(std::move(build));
  }
  std::erase_if(framework->builds, [](const Build& build) { return build.releases.empty(); });
  if (framework->builds.empty()) json["builds"].fail("a framework needs at least one build");
}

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

void check_through(const JsonIn& json, const Catalog& catalog) {
  for (const JsonIn& row : json.items("builds")) {
    if (!row.find("through")) continue;
    const JsonIn name = row["through"]["name"];
    const auto host = std::ranges::find(catalog.frameworks, name.text(), &Framework::name);
    if (host == catalog.frameworks.end() || !has(host->builds, "", &Build::through)) {
      name.fail("no framework with GPU code has this name");
    }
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
    const std::string kind =
        json["kind"].one_of({"framework", "bundle", "libraries", "drivers", "gpus", "pins"});
    if (kind == "pins") read_pins(json, catalog);
    if (kind == "libraries") read_libraries(json, catalog);
    if (kind == "drivers") read_drivers(json, catalog);
    if (kind == "gpus") read_gpus(json, catalog);
    if (kind == "framework") frameworks.push_back(json);
    if (kind == "bundle") bundles.push_back(json);
  }
  for (const JsonIn& json : frameworks) read_framework(json, catalog);
  for (const JsonIn& json : frameworks) check_through(json, catalog);
  for (const JsonIn& json : bundles) add_bundle(json, catalog);
  return catalog;
}

}  // namespace gpuenv
