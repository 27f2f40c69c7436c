#include "probe/python.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "loader/elf.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

// The value in the first line of the form "key: value" or "key = value".
std::string field(const std::string& text, std::string_view key, char separator) {
  for (const std::string& line : split(text.substr(0, 16384), '\n')) {
    const size_t at = line.find(separator);
    const std::string_view left = trim(std::string_view(line).substr(0, at));
    if (at != std::string::npos && left.substr(0, left.find(':')) == key) {
      return std::string(trim(line.substr(at + 1)));
    }
  }
  return "";
}

Version version_after_python(const std::string& name) {
  if (!name.starts_with("python")) return {};
  const Version version =
      Version::parse(name.substr(6, name.find_first_not_of("0123456789.", 6) - 6))
          .value_or(Version());
  return version.size() == 2 ? version : Version();
}

fs::path find_executable(const std::string& python, const Environment& environment) {
  fs::path path = contains(python, "/") || name_taken(python) ? fs::absolute(python)
                                                              : find_program(python, environment);
  if (is_folder(path)) path /= name_taken(path / "bin/python") ? "bin/python" : "bin/python3";
  if (!name_taken(path)) {
    throw bad_input("bad_python", fmt::format("there is no Python at {}", python),
                    {"name an interpreter, or the folder of a venv or a conda environment"});
  }
  const bool in_environment = is_file(path.parent_path() / "../pyvenv.cfg") ||
                              is_folder(path.parent_path() / "../conda-meta");
  if (in_environment || read_elf(path) || !try_read_file(path).value_or("").starts_with("#!"))
    return path;
  const ChildResult answer =
      run_program({path, "-E", "-S", "-c", "import sys; print(sys.executable)"}, environment,
                  std::chrono::seconds(30));
  const fs::path behind = trim(answer.out);
  return answer.ok() && is_file(behind) ? behind : path;
}

// The only version that has a library folder, if there is just one.
Version version_under(const fs::path& root) {
  Versions found;
  for (const std::string& name : list_folder(root / "lib")) {
    const Version version = version_after_python(name);
    if (version.known() && link_target(root / "lib" / name).empty()) add_once(found, version);
  }
  return found.size() == 1 ? found.front() : Version();
}

void add_site_folders(PythonEnvironment& python, const fs::path& root) {
  const std::string lib = "python" + python.version.text();
  for (const std::string& folder :
       {"local/lib/" + lib + "/dist-packages", "local/lib64/" + lib + "/site-packages",
        "local/lib/" + lib + "/site-packages", "lib64/" + lib + "/site-packages",
        "lib/" + lib + "/site-packages", "lib/" + lib + "t/site-packages",
        std::string("lib/python3/dist-packages")}) {
    if (is_folder(root / folder)) add_once(python.site_folders, real_path(root / folder));
  }
}

// PyTorch from the default index or from conda has no tag in its version, but says it here.
std::string torch_tag(const fs::path& site) {
  const auto text = try_read_file(site / "torch/version.py");
  if (!text) return "";
  const auto version = [&](std::string_view key) {
    const std::string quoted = field(*text, key, '=');
    return Version::parse(quoted.substr(std::min<size_t>(1, quoted.size()),
                                        quoted.find_first_not_of("0123456789.", 1) - 1));
  };
  if (const auto hip = version("hip")) return "+rocm" + hip->head(2).text();
  if (const auto cuda = version("cuda"))
    return fmt::format("+cu{}{}", cuda->part(0), cuda->part(1));
  return field(*text, "cuda", '=') == "None" ? "+cpu" : "";
}

void add_distributions(PythonEnvironment& python, const fs::path& site) {
  for (const std::string& entry : list_folder(site)) {
    if (!entry.ends_with(".dist-info") && !entry.ends_with(".egg-info")) continue;
    const fs::path metadata = site / entry;
    const fs::path file = is_file(metadata)
                              ? metadata
                              : metadata / (entry.ends_with(".egg-info") ? "PKG-INFO" : "METADATA");
    const std::string text = try_read_file(file).value_or("");
    Distribution found{package_name(field(text, "Name", ':')), field(text, "Version", ':'),
                       metadata};
    // pip renames to "~name" what it is about to remove.
    if (found.name.empty() || entry.starts_with('~') ||
        has(python.distributions, found.name, &Distribution::name))
      continue;
    if (found.name == "torch" && !contains(found.version, "+")) found.version += torch_tag(site);
    python.distributions.push_back(std::move(found));
  }
}

}  // namespace

PythonEnvironment read_python(const std::string& python, const Environment& environment) {
  PythonEnvironment result{.executable = find_executable(python, environment)};
  const fs::path real = real_path(result.executable);
  const fs::path beside = result.executable.parent_path().parent_path();
  const auto venv = try_read_file(beside / "pyvenv.cfg");
  const fs::path base = real.parent_path().parent_path();
  const fs::path root = venv || is_folder(beside / "conda-meta") || real.empty() ? beside : base;
  if (venv) result.version = version_under(root);
  if (!result.version.known()) result.version = version_after_python(real.filename());
  if (!result.version.known()) result.version = version_under(root);
  if (!result.version.known()) {
    throw bad_input("bad_python", fmt::format("{} is not a Python environment", python),
                    {"name an interpreter, or the folder of a venv or a conda environment"});
  }

  const bool shares = !venv || lower(field(*venv, "include-system-site-packages", '=')) == "true";
  for (const std::string& entry : split(value_of(environment, "PYTHONPATH"), ':')) {
    if (is_folder(entry)) add_once(result.site_folders, real_path(entry));
  }
  if (venv) add_site_folders(result, root);
  if (shares && value_of(environment, "PYTHONNOUSERSITE").empty() && environment.contains("HOME")) {
    add_site_folders(result, fs::path(value_of(environment, "HOME")) / ".local");
  }
  if (shares) add_site_folders(result, venv ? base : root);
  for (const fs::path& site : result.site_folders) add_distributions(result, site);
  return result;
}

PythonEnvironment read_site_folder(const fs::path& folder) {
  PythonEnvironment result{.site_folders = {folder}};
  add_distributions(result, folder);
  return result;
}

}  // namespace gpuenv
