#include "model/manifest.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

constexpr std::uint64_t max_size = std::uint64_t{1} << 38U;

template <typename Test>
bool any_part(const Bundle& bundle, Test test) {
  return std::ranges::any_of(bundle.archives, [&](const Archive& archive) {
    return std::ranges::any_of(archive.parts, test);
  });
}

std::uint64_t read_size(const JsonIn& json) {
  if (json.number() > max_size) json.fail("a size cannot be more than 256 GiB");
  return json.number();
}

Part read_part(const JsonIn& json) {
  json.allow_keys(
      {"component", "version", "size", "glibc", "sonames", "sass", "ptx", "rpath", "place"});
  Part part{.component = read_bare_name(json["component"]),
            .version = json["version"].version(),
            .size = json.find("size") ? read_size(json["size"]) : 0,
            .glibc = json.version("glibc"),
            .sonames = json.list("sonames", read_bare_name),
            .sass = json.versions("sass"),
            .ptx = json.versions("ptx"),
            .rpath = json.text("rpath")};
  for (const auto& [from, to] : json["place"].members()) {
    part.place.push_back({from, read_inner_path(to)});
  }
  if (part.place.empty()) json["place"].fail("a part must place at least one file");
  return part;
}

JsonOut to_json(const Part& part) {
  JsonOut place = JsonOut::object();
  for (const Placement& placement : part.place) place.set(placement.from, placement.to);
  return JsonOut::object({{"component", part.component}, {"version", part.version}})
      .set_if_any("size", part.size > 0 ? JsonOut(part.size) : JsonOut())
      .set_if_any("glibc", part.glibc)
      .set_if_any("sonames", part.sonames)
      .set_if_any("rpath", part.rpath)
      .set("place", place);
}

}  // namespace

bool was_opened(const Archive& archive) { return archive.parts.front().size > 0; }

bool holds(const Bundle& bundle, std::string_view component) {
  return any_part(bundle, [&](const Part& part) { return part.component == component; });
}

bool provides(const Bundle& bundle, const std::string& soname) {
  return any_part(bundle, [&](const Part& part) { return has(part.sonames, soname); });
}

Version glibc_needed(const std::vector<Archive>& archives) {
  Version glibc;
  for (const Archive& archive : archives) {
    for (const Part& part : archive.parts) glibc = std::max(glibc, part.glibc);
  }
  return glibc;
}

std::uint64_t unpacked_size(const Archive& archive) {
  std::uint64_t size = 0;
  for (const Part& part : archive.parts) size += part.size;
  return was_opened(archive) ? size : 2 * archive.size;
}

std::string read_inner_path(const JsonIn& json) {
  std::string path = json.text();
  const std::string framed = "/" + path + "/";
  if (contains(framed, "//") || contains(framed, "/./") || contains(framed, "/../") ||
      std::ranges::any_of(path, [](unsigned char c) { return c < ' '; })) {
    json.fail(fmt::format("'{}' is not a plain relative path", path));
  }
  return path;
}

std::string read_bare_name(const JsonIn& json) {
  std::string name = read_inner_path(json);
  if (contains(name, "/")) json.fail(fmt::format("'{}' must be a bare name, with no '/'", name));
  return name;
}

Archive read_archive(const JsonIn& json) {
  json.allow_keys({"source", "name", "version", "file", "sha256", "size", "subdir", "parts"});
  Archive archive{.source = json["source"].one_of({"conda-forge", "pypi", "nvidia", "amd"}),
                  .name = read_bare_name(json["name"]),
                  .version = json["version"].text(),
                  .file = read_bare_name(json["file"]),
                  .sha256 = lower(json["sha256"].text()),
                  .size = read_size(json["size"]),
                  .subdir = json.find("subdir") ? read_inner_path(json["subdir"]) : "",
                  .parts = json.list("parts", read_part)};
  if (!is_sha256(archive.sha256)) {
    json["sha256"].fail("a SHA-256 is 64 hexadecimal digits");
  }
  if (archive.parts.empty()) json.fail("an archive needs at least one entry in 'parts'");
  return archive;
}

Bundle read_bundle(const JsonIn& json) {
  json.allow_keys({"schema", "kind", "arch", "family", "version", "cuda", "archives"});
  Bundle bundle{.family = json["family"].text(),
                .version = json["version"].version(),
                .cuda = json.version("cuda"),
                .arch = json["arch"].text(),
                .archives = json.list("archives", read_archive)};
  if (bundle.archives.empty()) json.fail("a bundle needs at least one entry in 'archives'");
  return bundle;
}

JsonOut to_json(const Archive& archive) {
  return JsonOut::object({{"source", archive.source},
                          {"name", archive.name},
                          {"version", archive.version},
                          {"file", archive.file},
                          {"sha256", archive.sha256},
                          {"size", archive.size}})
      .set_if_any("subdir", archive.subdir)
      .set("parts", JsonOut::array(archive.parts, [](const Part& part) { return to_json(part); }));
}

}  // namespace gpuenv
