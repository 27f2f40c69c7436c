#include "sync/pylock.hpp"

#include <fmt/core.h>

#include "fetch/toml.hpp"
#include "fetch/url.hpp"
#include "sys/sha256.hpp"

namespace gpuenv {
namespace {

PackageFile package_file(const JsonIn& json, const fs::path& base) {
  const std::string address = json.find("url")
                                  ? json.text("url")
                                  : file_url((base / json["path"].text()).lexically_normal());
  const std::string path = address.substr(0, address.find_first_of("?#"));
  const auto hashes = json.find("hashes");
  return {json.find("name") ? json.text("name") : percent_decode(path.substr(path.rfind('/') + 1)),
          address, hashes ? hashes->text("sha256") : ""};
}

// As installers rank the wheels that fit: those for this Python alone, then those for the newest
// glibc. A wheel is called NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl.
auto rank_of_wheel(const PackageFile& wheel) {
  const Strings fields = split(wheel.name.substr(0, wheel.name.rfind('.')), '-');
  const std::string abi = fields.size() < 5 ? "none" : fields[fields.size() - 2];
  std::uint64_t glibc = 0;
  for (const std::string& platform : split(fields.empty() ? "" : fields.back(), '.')) {
    const Strings pieces = split(platform, '_');
    if (platform.starts_with("manylinux_2_") && pieces.size() > 2)
      glibc = std::max(glibc, parse_unsigned(pieces[2]).value_or(0));
    for (const auto& [old, minor] : {std::pair("manylinux1_", 5U),
                                     {"manylinux2010_", 12U},
                                     {"manylinux2014_", 17U},
                                     {"linux_", 1U}}) {
      if (platform.starts_with(old)) glibc = std::max<std::uint64_t>(glibc, minor);
    }
  }
  return std::tuple(abi != "none", abi != "abi3", glibc, wheel.name);
}

std::string file_table(const PackageFile& file, const std::string& more) {
  const bool local = file.address.starts_with("file://");
  return fmt::format("{{ {} = {}{}, hashes = {{ sha256 = {} }} }}", local ? "path" : "url",
                     toml_text(local ? local_path(file.address).string() : file.address), more,
                     toml_text(file.sha256));
}

std::string source_of(const Resolved& next, const fs::path& project) {
  const LockedPackage& package = next.package;
  const std::string subfolder =
      next.subfolder.empty() ? "" : ", subdirectory = " + toml_text(next.subfolder);
  if (!package.folder.empty()) {
    return fmt::format("directory = {{ path = {}, editable = {} }}",
                       toml_text(fs::weakly_canonical(project / package.folder)), package.editable);
  }
  if (!package.commit.empty()) {
    return fmt::format(
        "vcs = {{ type = \"git\", url = {}, commit-id = {}{}{} }}", toml_text(next.repository),
        toml_text(package.commit), subfolder,
        next.revision.empty() ? "" : ", requested-revision = " + toml_text(next.revision));
  }
  PackageFile file = *std::ranges::find(next.files, package.file, &PackageFile::name);
  file.sha256 = package.sha256;
  if (next.direct) return "archive = " + file_table(file, subfolder);
  const std::string table = file_table(file, ", name = " + toml_text(file.name));
  return file.name.ends_with(".whl") ? "wheels = [" + table + "]" : "sdist = " + table;
}

}  // namespace

// JSON's escapes are TOML's too.
std::string toml_text(const std::string& text) { return std::string(trim(JsonOut(text).line())); }

std::vector<Resolved> read_answer(const std::string& text, const fs::path& base,
                                  const fs::path& project) {
  std::vector<Resolved> packages;
  for (const JsonIn& row : parse_toml(text, "uv's answer", "uv_failed").items("packages")) {
    Resolved next{{row["name"].text(), row.text("version")}};
    for (const JsonIn& wheel : row.items("wheels")) next.files.push_back(package_file(wheel, base));
    std::ranges::sort(next.files, std::greater(), rank_of_wheel);
    if (const auto sdist = row.find("sdist")) next.files.push_back(package_file(*sdist, base));
    if (const auto archive = row.find("archive")) {
      next.files.push_back(package_file(*archive, base));
      next.subfolder = archive->text("subdirectory");
      next.direct = true;
    } else if (const auto vcs = row.find("vcs")) {
      next.repository = vcs->find("url") ? vcs->text("url") : file_url(base / vcs->text("path"));
      next.package.commit = (*vcs)["commit-id"].text();
      next.revision = vcs->text("requested-revision");
      next.package.origin = sha256_of(redact(next.repository) + "@" + next.revision).substr(0, 16);
      next.subfolder = vcs->text("subdirectory");
    } else if (const auto folder = row.find("directory")) {
      next.package.folder = real_path(base / (*folder)["path"].text()).lexically_relative(project);
      next.package.editable = folder->flag("editable");
      next.package.version.clear();
    }
    if (!next.files.empty()) {
      next.package.file = next.files.front().name;
      next.package.sha256 = next.files.front().sha256;
    }
    packages.push_back(std::move(next));
  }
  return packages;
}

std::string pylock_text(const std::vector<Resolved>& packages, const fs::path& project) {
  std::string text = "lock-version = \"1.0\"\ncreated-by = \"gpuenv\"\n";
  for (const Resolved& next : packages) {
    const std::string& version = next.package.version;
    text += fmt::format("\n[[packages]]\nname = {}\n{}{}\n", toml_text(next.package.name),
                        version.empty() ? "" : "version = " + toml_text(version) + "\n",
                        source_of(next, project));
  }
  return packages.empty() ? text + "packages = []\n" : text;
}

}  // namespace gpuenv
