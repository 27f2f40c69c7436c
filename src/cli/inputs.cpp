#include "cli/inputs.hpp"

#include <fmt/core.h>

#include <deque>

#include "catalog/builtin.hpp"
#include "prefix/environment.hpp"

namespace gpuenv {
namespace {

constexpr size_t json_limit = size_t{8} << 20U;

void collect_data_files(const fs::path& folder, int depth, std::vector<fs::path>& files) {
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.')) continue;
    if (lower(name).ends_with(".json")) files.push_back(folder / name);
    // These lie in compat/ and manifests/ too, and are no part of the catalog.
    const bool other = has(Strings{"doctor", "inspect", "project", "helpers"}, name);
    if (depth > 0 && !other && is_folder(folder / name))
      collect_data_files(folder / name, depth - 1, files);
  }
}

std::string read_named_file(const std::string& path, const std::string& what, size_t limit,
                            const std::string& code_past_limit) {
  try {
    return read_file(path, limit);
  } catch (const Error& error) {
    throw bad_input(error.code() == "too_large" ? code_past_limit : "unreadable_input",
                    error.what(), {"check the path of " + what});
  }
}

}  // namespace

Options report_options(Invocation& invocation) {
  return {{"--json", "", "Print one JSON object", &invocation.json},
          {"-q,--quiet", "", "Print no progress and no warnings", &invocation.quiet},
          {"--data", "DIR", "Overlay a site's compat and manifest files (repeatable)",
           &invocation.data}};
}

Options prefix_options(std::string& prefix) {
  return {{"-p,--prefix", "DIR", "The prefix (default: the active one)", &prefix}};
}

fs::path user_path(const std::string& path, const Environment& environment) {
  const std::string home = value_of(environment, "HOME");
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

std::string read_input(const std::string& path, const std::string& what) {
  return read_named_file(path, what, text_file_limit, "too_large");
}

std::string read_json_input(const std::string& path, const std::string& what,
                            const std::string& code) {
  return read_named_file(path, what, json_limit, code);
}

Catalog load_catalog(const Invocation& invocation) {
  std::vector<DataFile> files;
  std::deque<std::string> texts;
  for (const std::string& folder : invocation.data) {
    std::vector<fs::path> paths;
    collect_data_files(folder, 1, paths);
    if (paths.empty()) {
      throw bad_input("bad_data",
                      fmt::format("--data {}: {}", folder,
                                  is_folder(folder) ? "it holds no .json file" : "no such folder"),
                      {"name a folder with files like those in gpuenv's compat/ and manifests/"});
    }
    for (const fs::path& path : paths)
      files.push_back({path, texts.emplace_back(read_json_input(path, "--data", "bad_data"))});
  }
  return read_catalog(files, builtin_catalog());
}

Catalog load_catalog_for(const Invocation& invocation, const Strings& names) {
  return invocation.data.empty() ? builtin_catalog_for(names) : load_catalog(invocation);
}

Prefix chosen_prefix(const Invocation& invocation, std::string folder) {
  if (folder.empty()) folder = value_of(invocation.environment, "GPUENV_PREFIX");
  for (const std::string& venv :
       {value_of(invocation.environment, "VIRTUAL_ENV"), std::string(".venv")}) {
    if (folder.empty() && !venv.empty() && name_taken(fs::path(venv) / "gpu" / environment_link))
      folder = venv;
  }
  if (folder.empty()) {
    throw bad_input("usage", "no prefix was named, and none is active",
                    {"name a folder with --prefix, such as --prefix ~/envs/tf"});
  }
  return Prefix(user_path(folder, invocation.environment));
}

}  // namespace gpuenv
