#include "fetch/uv_files.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include "fetch/setting_text.hpp"
#include "fetch/toml.hpp"

namespace gpuenv {
namespace {

std::optional<UvFile> read_uv_file(const fs::path& path, Scope scope, const Notify& notify) {
  const auto text = read_settings_file(path, notify);
  const bool of_project = path.filename() == "pyproject.toml";
  if (!text || (of_project && !contains(*text, "uv"))) return std::nullopt;
  try {
    const JsonIn document = parse_toml(*text, path, "bad_config");
    if (!of_project) return UvFile{path, scope, document};
    const auto tool = document.find("tool");
    const auto table = tool ? tool->find("uv") : std::nullopt;
    if (table) return UvFile{path, scope, *table};
  } catch (const Error& error) {
    if (!of_project && can_read_toml()) throw;
    notify(fmt::format("{}, so uv's settings there are not followed", error.what()));
  }
  return std::nullopt;
}

// The folder and its ancestors, the nearest first.
std::vector<fs::path> upward_from(fs::path folder) {
  std::vector<fs::path> folders{folder};
  while (folder.has_relative_path()) folders.push_back(folder = folder.parent_path());
  return folders;
}

bool has_member(const UvFile& root, const fs::path& project) {
  const auto workspace = root.table.find("workspace");
  const auto lists = [&](const char* key) {
    return std::ranges::any_of(workspace->texts(key), [&](const std::string& pattern) {
      const fs::path relative = project.lexically_relative(root.path.parent_path()) / "";
      const fs::path glob = (fs::path(pattern) / "").lexically_normal();
      return ::fnmatch(glob.c_str(), relative.c_str(), 0) == 0;
    });
  };
  return workspace && lists("members") && !lists("exclude");
}

// The search starts at the root of the workspace, or else of the project, that `start` lies in.
fs::path project_root(const fs::path& start, const Notify& notify) {
  std::vector<fs::path> projects = upward_from(start);
  std::erase_if(projects,
                [](const fs::path& folder) { return !is_file(folder / "pyproject.toml"); });
  if (projects.size() < 2) return projects.empty() ? start : projects.front();
  const auto above = read_uv_file(projects[1] / "pyproject.toml", Scope::project, notify);
  return above && has_member(*above, projects[0]) ? projects[1] : projects[0];
}

std::optional<UvFile> project_file(const FetchSettings& settings) {
  const fs::path start =
      real_path(fs::path(".") / value_of(settings.environment, "UV_WORKING_DIR") /
                value_of(settings.environment, "UV_PROJECT"));
  if (start.empty()) return std::nullopt;
  for (const fs::path& folder : upward_from(project_root(start, settings.notify))) {
    for (const char* name : {"uv.toml", "pyproject.toml"}) {
      if (auto file = read_uv_file(folder / name, Scope::project, settings.notify)) return file;
    }
  }
  return std::nullopt;
}

fs::path system_file(const Environment& environment) {
  if (means_yes(value_of(environment, "UV_NO_SYSTEM_CONFIG"))) return {};
  const std::string shared = value_of(environment, "XDG_CONFIG_DIRS");
  for (const fs::path folder : split(shared.empty() ? "/etc/xdg" : shared, ':')) {
    if (is_file(folder / "uv/uv.toml")) return folder / "uv/uv.toml";
  }
  return "/etc/uv/uv.toml";
}

}  // namespace

std::vector<UvFile> uv_files(const FetchSettings& settings) {
  const Environment& environment = settings.environment;
  std::vector<UvFile> files;
  const auto add = [&](const std::optional<UvFile>& file) {
    if (!file) return;
    files.push_back(*file);
    for (const auto& [key, value] : file->table.members()) {
      if (contains(key, "_")) {
        settings.notify(fmt::format("{}: {} is passed over, as uv's keys have hyphens",
                                    file->path.string(), key));
      }
    }
  };
  if (const fs::path named = value_of(environment, "UV_CONFIG_FILE"); !named.empty()) {
    if (!is_file(named))
      throw bad_input("bad_config", "UV_CONFIG_FILE names no file: " + named.string());
    add(read_uv_file(fs::absolute(named), Scope::variable, settings.notify));
  } else if (!means_yes(value_of(environment, "UV_NO_CONFIG"))) {
    add(project_file(settings));
    if (const fs::path folder = config_home(environment); folder.is_absolute())
      add(read_uv_file(folder / "uv/uv.toml", Scope::user, settings.notify));
    add(read_uv_file(system_file(environment), Scope::system, settings.notify));
  }
  return files;
}

}  // namespace gpuenv
