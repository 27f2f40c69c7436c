#include <fmt/core.h>

#include "model/catalog.hpp"

namespace gpuenv {
namespace {

template <typename Item, typename Same>
void overlay(std::vector<Item>& items, Item item, Same same) {
  std::erase_if(items, [&](const Item& earlier) { return same(earlier, item); });
  items.push_back(std::move(item));
}

void require_source(const JsonIn& row) {
  if (row.texts("source").empty()) row.fail("every fact needs a 'source': a list of citations");
}

Component read_component(const JsonIn& json) {
  json.allow_keys(
      {"name", "title", "family", "files", "folder", "needs", "version_call", "source"});
  require_source(json);
  Component component{.name = read_bare_name(json["name"]),
                      .title = json["title"].text(),
                      .family = json["family"].text(),
                      .files = json.texts("files"),
                      .folder = json.find("folder") ? read_inner_path(json["folder"]) : "lib",
                      .needs = json.texts("needs")};
  if (const auto call = json.find("version_call")) {
    call->allow_keys({"kind", "symbol"});
    component.version_call = {(*call)["kind"].one_of({"property", "pair", "cuda_int", "api_level"}),
                              (*call)["symbol"].text()};
  }
  return component;
}

void read_libraries(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "components", "floors"});
  for (const JsonIn& row : json.items("components")) {
    overlay(catalog.components, read_component(row),
            [](const auto& a, const auto& b) { return a.name == b.name; });
  }
  for (const JsonIn& row : json.items("floors")) {
    row.allow_keys({"family", "range", "min_capability", "source"});
    require_source(row);
    overlay(catalog.floors,
            {row["family"].text(), row["range"].range(), row["min_capability"].version()},
            [](const auto& a, const auto& b) {
              return a.family == b.family && a.range.text() == b.range.text();
            });
  }
}

void read_drivers(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "toolkits"});
  for (const JsonIn& row : json.items("toolkits")) {
    row.allow_keys({"cuda", "min_driver", "min_wsl_driver", "full_driver", "source"});
    require_source(row);
    overlay(catalog.toolkits,
            {.cuda = row["cuda"].version(),
             .min_driver = row["min_driver"].version(),
             .min_wsl_driver = row.version("min_wsl_driver"),
             .full_driver = row["full_driver"].version()},
            [](const auto& a, const auto& b) { return a.cuda == b.cuda; });
  }
}

void read_gpus(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "capabilities", "products"});
  for (const JsonIn& row : json.items("capabilities")) {
    row.allow_keys({"capability", "first_cuda", "last_cuda", "source"});
    require_source(row);
    overlay(catalog.capabilities,
            {row["capability"].version(), row["first_cuda"].version(), row.version("last_cuda")},
            [](const auto& a, const auto& b) { return a.capability == b.capability; });
  }
  for (const JsonIn& row : json.items("products")) {
    row.allow_keys({"capability", "names", "source"});
    require_source(row);
    for (const std::string& name : row.texts("names")) {
      overlay(catalog.gpus, {.name = name, .capability = row["capability"].version()},
              [](const auto& a, const auto& b) { return a.name == b.name; });
    }
  }
}

std::vector<Need> read_needs(const JsonIn& json, const Catalog& catalog) {
  std::vector<Need> needs;
  for (const auto& [family, need] : json.members()) {
    need.allow_keys({"tested", "range"});
    if (!has(catalog.components, family, &Component::family)) {
      need.fail("no component in compat/libraries.json belongs to this family");
    }
    needs.push_back({family, need.version("tested"), need["range"].range()});
  }
  return needs;
}

Build read_build(const JsonIn& row, const Catalog& catalog) {
  row.allow_keys({"releases", "variant", "python", "install", "needs", "sonames", "also", "sass",
                  "ptx", "glibc", "verified", "note", "source"});
  require_source(row);
  Build build{.releases = row.versions("releases"),
              .variant = row.text("variant"),
              .python = row.text("python"),
              .install = row["install"].text(),
              .needs = read_needs(row["needs"], catalog),
              .sonames = row.texts("sonames"),
              .also = row.texts("also"),
              .sass = row.versions("sass"),
              .ptx = row.versions("ptx"),
              .glibc = row.version("glibc")};
  if (build.releases.empty()) row.fail("a build needs at least one entry in 'releases'");
  std::sort(build.releases.begin(), build.releases.end());
  const Need* cuda = need_of(build, "cuda");
  if (cuda == nullptr || catalog.toolkit(cuda->tested) == nullptr) {
    row["needs"].fail("'cuda' must name a tested version that a 'drivers' file has a row for");
  }
  for (const JsonIn& soname : row.items("sonames")) {
    if (catalog.component_of(soname.text()) == nullptr) soname.fail("no component has this file");
  }
  for (const JsonIn& name : row.items("also")) {
    if (catalog.component(name.text()) == nullptr) name.fail("no component has this name");
  }
  return build;
}

void read_framework(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "name", "aliases", "builds"});
  const std::string name = json["name"].text();
  auto framework = std::ranges::find(catalog.frameworks, name, &Framework::name);
  if (framework == catalog.frameworks.end()) {
    framework = catalog.frameworks.insert(framework, {.name = name});
  }
  for (const std::string& alias : json.texts("aliases")) add_once(framework->aliases, alias);
  for (const JsonIn& row : json["builds"].items()) {
    Build build = read_build(row, catalog);
    for (Build& earlier : framework->builds) {
      if (earlier.variant != build.variant) continue;
      std::erase_if(earlier.releases, [&](const Version& v) { return has(build.releases, v); });
    }
    framework->builds.push_back(std::move(build));
  }
  std::erase_if(framework->builds, [](const Build& build) { return build.releases.empty(); });
  if (framework->builds.empty()) json["builds"].fail("a framework needs at least one build");
}

void add_bundle(const JsonIn& json, Catalog& catalog) {
  Bundle bundle = read_bundle(json);
  if (bundle.family == "cuda" && catalog.toolkit(bundle.version) == nullptr) {
    json["version"].fail("no 'drivers' file has a row for this CUDA release");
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
    return a.family == b.family && a.version == b.version && a.cuda == b.cuda && a.arch == b.arch;
  });
}

}  // namespace

Catalog read_catalog(const std::vector<DataFile>& files) {
  // Builds and bundles are checked against the rules, so they wait until all rules are in.
  Catalog catalog;
  std::vector<JsonIn> waiting;
  for (const DataFile& file : files) {
    const JsonIn json = JsonIn::parse(file.text, file.origin, "bad_data");
    json.check_schema();
    const std::string kind =
        json["kind"].one_of({"framework", "bundle", "libraries", "drivers", "gpus"});
    if (kind == "libraries") read_libraries(json, catalog);
    if (kind == "drivers") read_drivers(json, catalog);
    if (kind == "gpus") read_gpus(json, catalog);
    if (kind == "framework" || kind == "bundle") waiting.push_back(json);
  }
  for (const JsonIn& json : waiting) {
    (json.text("kind") == "bundle" ? add_bundle : read_framework)(json, catalog);
  }
  return catalog;
}

}  // namespace gpuenv
