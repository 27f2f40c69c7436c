#include "model/catalog_rules.hpp"

namespace gpuenv {
namespace {

constexpr auto same_name = [](const auto& a, const auto& b) { return a.name == b.name; };

Family read_family(const JsonIn& json) {
  json.allow_keys({"name", "title", "role", "platform", "aliases", "anchor", "elsewhere"});
  const std::initializer_list<std::string_view> roles{"toolkit", "library", "compiler", "tool",
                                                      "driver"};
  const std::string name = json["name"].text();
  const std::string role = json["role"].one_of(roles);
  const std::string platform =
      json.find("platform") ? json["platform"].one_of({"cuda", "rocm"}) : "cuda";
  if ((role == "toolkit") != (name == platform))
    json["role"].fail("cuda and rocm are the toolkits");
  return {.name = name,
          .title = json["title"].text(),
          .role = static_cast<Family::Role>(std::ranges::find(roles, role) - roles.begin()),
          .platform = platform,
          .aliases = json.texts("aliases"),
          .anchor = json.find("anchor") ? json.text("anchor") : name,
          .elsewhere = json.text("elsewhere")};
}

Component read_component(const JsonIn& json, const Catalog& catalog) {
  json.allow_keys({"name", "title", "family", "files", "folder", "needs", "version_calls",
                   "wheel_folders", "source"});
  require_source(json);
  Component component{.name = read_bare_name(json["name"]),
                      .title = json["title"].text(),
                      .family = json["family"].text(),
                      .files = json.texts("files"),
                      .folder = json.find("folder") ? read_inner_path(json["folder"]) : "lib",
                      .needs = json.texts("needs")};
  if (!has(catalog.families, component.family, &Family::name))
    json["family"].fail("no family has this name");
  for (const auto& [file, call] : json.members("version_calls")) {
    call.allow_keys({"kind", "symbol"});
    component.version_calls.push_back(
        {file,
         call["kind"].one_of(
             {"property", "pair", "cuda_int", "nccl_int", "hip_int", "api_level", "matches"}),
         call["symbol"].text()});
  }
  for (const JsonIn& row : json.items("wheel_folders")) {
    row.allow_keys({"cuda", "folder"});
    component.wheel_folders.push_back({row["cuda"].version(), read_inner_path(row["folder"])});
  }
  return component;
}

}  // namespace

void require_source(const JsonIn& row) {
  if (row.items("source").empty()) row.fail("every fact needs a 'source': a list of citations");
}

void read_libraries(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "families", "components", "floors", "faults"});
  for (const JsonIn& row : json.items("families"))
    overlay(catalog.families, read_family(row), same_name);
  for (const JsonIn& row : json.items("components")) {
    overlay(catalog.components, read_component(row, catalog), same_name);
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
  for (const JsonIn& row : json.items("faults")) {
    row.allow_keys({"family", "range", "capability", "effect", "source"});
    require_source(row);
    catalog.faults.push_back({row["family"].text(), row["range"].range(),
                              row["capability"].version(), row["effect"].text()});
  }
}

void read_drivers(const JsonIn& json, Catalog& catalog) {
  json.allow_keys(
      {"schema", "kind", "toolkits", "rocm", "ended_branches", "ended_branches_source"});
  for (const Version& branch : json.versions("ended_branches"))
    add_once(catalog.ended_branches, branch);
  for (const JsonIn& row : json.items("toolkits")) {
    row.allow_keys({"cuda", "min_driver", "min_wsl_driver", "full_driver", "max_gcc",
                    "compat_branches", "source"});
    require_source(row);
    if (row["cuda"].version().size() != 2)
      row["cuda"].fail("expected major.minor, such as \"12.9\"");
    overlay(catalog.toolkits,
            {.cuda = row["cuda"].version(),
             .min_driver = row["min_driver"].version(),
             .min_wsl_driver = row.version("min_wsl_driver"),
             .full_driver = row["full_driver"].version(),
             .max_gcc = row.version("max_gcc"),
             .compat_branches = row.versions("compat_branches")},
            [](const auto& a, const auto& b) { return a.cuda == b.cuda; });
  }
  for (const JsonIn& row : json.items("rocm")) {
    row.allow_keys({"rocm", "gfx", "source"});
    require_source(row);
    overlay(catalog.rocms, {row["rocm"].version(), row.texts("gfx")},
            [](const auto& a, const auto& b) { return a.rocm == b.rocm; });
  }
}

void read_gpus(const JsonIn& json, Catalog& catalog) {
  json.allow_keys({"schema", "kind", "capabilities", "integrated", "products"});
  for (const JsonIn& row : json.items("capabilities")) {
    row.allow_keys({"capability", "first_cuda", "last_cuda", "datacenter", "embedded", "source"});
    require_source(row);
    overlay(catalog.capabilities,
            {row["capability"].version(), row["first_cuda"].version(), row.version("last_cuda"),
             row.flag("datacenter"), row.flag("embedded")},
            [](const auto& a, const auto& b) { return a.capability == b.capability; });
  }
  for (const JsonIn& row : json.items("integrated")) {
    row.allow_keys({"gfx", "source"});
    require_source(row);
    for (const std::string& gfx : row.texts("gfx")) add_once(catalog.integrated_gfx, gfx);
  }
  for (const JsonIn& row : json.items("products")) {
    row.allow_keys({"capability", "gfx", "datacenter", "names", "source"});
    require_source(row);
    Gpu product{.datacenter = row.flag("datacenter"), .gfx = row.text("gfx")};
    if (product.gfx.empty()) product.capability = row["capability"].version();
    for (const std::string& name : row.texts("names")) {
      product.name = name;
      overlay(catalog.gpus, product, same_name);
    }
  }
}

}  // namespace gpuenv
