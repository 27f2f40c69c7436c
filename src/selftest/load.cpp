#include "selftest/load.hpp"

#include <fmt/core.h>

#include <map>

#include "sys/process.hpp"
#include "sys/shared_library.hpp"

namespace gpuenv {
namespace {

struct Expected {
  std::string soname;
  Version version;
  VersionCall call;
};

std::vector<Expected> expected_libraries(const Lock& lock, const Catalog& catalog) {
  std::vector<Expected> libraries;
  const auto add = [&](const std::string& name, const std::string& soname, const Version& version) {
    const Component* component = catalog.component(name);
    const bool main = component != nullptr && !component->files.empty() &&
                      soname.starts_with(component->files.front());
    libraries.push_back({soname, version, main ? component->version_call : VersionCall()});
  };
  for (const Archive& archive : lock.archives) {
    for (const Part& part : archive.parts) {
      for (const std::string& soname : part.sonames) add(part.component, soname, part.version);
    }
  }
  for (const SystemFile& file : lock.system) {
    if (!file.soname.empty()) add(file.component, file.soname, file.version);
  }
  return libraries;
}

using Facts = std::multimap<std::string, std::string>;

std::string fact(const Facts& facts, const std::string& key) {
  const auto found = facts.find(key);
  return found == facts.end() ? "" : found->second;
}

std::pair<Status, std::string> judge_version(const Expected& library, const Facts& facts) {
  const std::string status = fact(facts, "status");
  if (status == std::to_string(SharedLibrary::missing)) {
    return {Status::failed, fmt::format("it has no function {}", library.call.symbol)};
  }
  // Before CUDA 12 the runtime starts the driver even for this, and fails with none.
  if (!status.empty() && library.call.kind == "cuda_int") {
    return {Status::passed,
            fmt::format("opens; tells no version without a GPU (error {})", status)};
  }
  if (!status.empty())
    return {Status::failed, fmt::format("{} gave error {}", library.call.symbol, status)};
  if (facts.contains("api_level")) return {Status::passed, "API level " + fact(facts, "api_level")};
  if (library.call.kind.empty()) return {Status::passed, "opens"};
  const Version version = Version::parse(fact(facts, "version")).value_or(Version());
  if (!version.in_series(library.version.head(2))) {
    return {Status::failed, fmt::format("it reports version {}, where the lock says {}",
                                        version.text(), library.version.text())};
  }
  return {Status::passed, "version " + version.text()};
}

std::pair<Status, std::string> judge(const Expected& library, const ChildResult& child,
                                     const std::vector<fs::path>& own, const Catalog& catalog) {
  Facts facts;
  for (const std::string& line : split(child.out, '\n')) {
    const size_t tab = line.find('\t');
    if (tab != std::string::npos) facts.emplace(line.substr(0, tab), line.substr(tab + 1));
  }
  if (facts.contains("error")) return {Status::failed, fact(facts, "error")};
  if (!child.ok()) {
    const Strings said = split(trim(child.err), '\n');
    return {Status::failed, fmt::format("loading it {}{}", describe_end(child),
                                        said.empty() ? "" : ": " + said.back())};
  }
  if (!has(own, fs::path(fact(facts, "file")))) {
    return {Status::failed,
            fmt::format("the loader took {}, which is not the prefix's", fact(facts, "file"))};
  }
  for (const auto& [key, value] : facts) {
    const fs::path path = value;
    if (key == "mapped" && catalog.component_of(path.filename()) != nullptr && !has(own, path)) {
      return {Status::failed, fmt::format("it brings in {}, which is not the prefix's", value)};
    }
  }
  return judge_version(library, facts);
}

}  // namespace

std::vector<Check> load_checks(const fs::path& generation, const Lock& lock,
                               const Environment& activated, const Catalog& catalog) {
  std::vector<fs::path> own;
  const fs::path folder = real_path(generation / "lib");
  for (const std::string& name : list_folder(folder)) {
    if (link_target(folder / name).empty()) own.push_back(folder / name);
  }
  for (const SystemFile& file : lock.system) own.push_back(real_path(file.file));

  // Beside a wheel the libraries are not on the path, but they are there to be linked against.
  Environment environment = activated;
  if (!lock.library_path) environment["LD_LIBRARY_PATH"] = folder;

  std::vector<Check> checks;
  for (const Expected& library : expected_libraries(lock, catalog)) {
    const ChildResult child = run_program({"/proc/self/exe", std::string(child_argument),
                                           library.soname, library.call.kind, library.call.symbol},
                                          environment, std::chrono::seconds(120));
    auto [status, detail] = judge(library, child, own, catalog);
    checks.push_back({library.soname, "load", status, std::move(detail)});
  }
  return checks;
}

}  // namespace gpuenv
