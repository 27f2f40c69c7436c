#pragma once

// The readers of the formats other than pip's. Each adds to a project.

#include "model/catalog.hpp"
#include "project/project.hpp"

namespace gpuenv {

struct ProjectText {
  std::string path;
  std::string text;  // UTF-8, with line feeds.
  const Selection& selection;
  const ReadFile& read;

  // The absolute path of a name that the file gives relative to itself.
  [[nodiscard]] fs::path beside(const std::string& name) const;
  // Another file of the same folder, if it is there.
  [[nodiscard]] std::optional<ProjectText> sibling(const std::string& name) const;
  [[nodiscard]] JsonIn toml() const;
};

ProjectText open_project_text(const std::string& path, const Selection& selection,
                              const ReadFile& read);

void read_pyproject(const ProjectText& file, Project& project);
void read_poetry(const ProjectText& file, const JsonIn& poetry, bool has_dependencies,
                 Project& project);
void read_uv_lock(const ProjectText& file, Project& project);
void read_pylock(const ProjectText& file, Project& project);
void read_poetry_lock(const ProjectText& file, Project& project);
void read_conda_environment(const ProjectText& file, Project& project);
void read_conda_list(const ProjectText& file, Project& project);

// Whether a pyproject.toml is about more than its tools' settings.
bool declares_dependencies(const JsonIn& pyproject);
// Adds the package of a folder whose dependencies only its build can tell.
void add_unbuilt_package(const ProjectText& file, Project& project);
void add_pip_files(Project& project, const PipFiles& more);

// The table at a path such as "tool.uv", if all of it is there.
std::optional<JsonIn> table_at(const JsonIn& document, std::string_view path);
// A value that may be given alone or as a list.
std::vector<JsonIn> one_or_many(const JsonIn& value);
// As PEP 508 writes it.
std::string to_text(const Dependency& dependency);
// A marker that holds where both do. Either may be empty.
std::string both_markers(const std::string& a, const std::string& b);
// A repository's address as pip takes it. `revision` and `subfolder` may be empty.
std::string git_location(const std::string& url, const std::string& revision,
                         const std::string& subfolder);

// compat/project/, as built into the binary.
std::vector<DataFile> project_data();

}  // namespace gpuenv
