#include "project/formats.hpp"

#include <fmt/core.h>

#include "base/unicode.hpp"
#include "fetch/toml.hpp"
#include "fetch/url.hpp"

namespace gpuenv {
namespace {

// setup.py is a program, so only a range that it gives as plain text is seen.
void read_python_requires(const ProjectText& file, Project& project) {
  constexpr std::string_view key = "python_requires";
  for (const char* name : {"setup.py", "setup.cfg"}) {
    const auto setup = file.sibling(name);
    for (const std::string& line : split(setup ? setup->text : "", '\n')) {
      const size_t start = line.find(key);
      if (start == std::string::npos || line.find('#') < start) continue;
      std::string value(trim(std::string_view(line).substr(start + key.size())));
      if (!value.starts_with('=')) continue;
      value = std::string(trim(std::string_view(value).substr(1)));
      if (value.starts_with('"') || value.starts_with('\''))
        value = value.substr(1, value.find(value.front(), 1) - 1);
      if (value.find_first_of("<>=!~") != 0 ||
          value.find_first_not_of("<>=!~0123456789.*, ") != std::string::npos)
        continue;
      try {
        project.wanted.python.narrow(VersionRange(value, VersionRange::Short::padded));
      } catch (const Error&) {
        continue;  // The program puts the range together, or its build will refuse it.
      }
    }
  }
}

}  // namespace

ProjectText open_project_text(const std::string& path, const Selection& selection,
                              const ReadFile& read) {
  const std::string text = with_plain_spaces(decode_text(read(path)));
  return {path, replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), selection, read};
}

fs::path ProjectText::beside(const std::string& name) const {
  const fs::path place = (fs::absolute(path).parent_path() / name).lexically_normal();
  return place.has_filename() ? place : place.parent_path();
}

std::optional<ProjectText> ProjectText::sibling(const std::string& name) const {
  const fs::path other = fs::path(path).parent_path() / name;
  if (path == "-" || !is_file(other)) return std::nullopt;
  return open_project_text(other, selection, read);
}

JsonIn ProjectText::toml() const {
  try {
    return parse_toml(text, path, "bad_requirement");
  } catch (const Error& error) {
    throw error.hints().empty() ? error.with_hint("mend that line; TOML is written in UTF-8")
                                : error;
  }
}

void add_unbuilt_package(const ProjectText& file, Project& project) {
  const Strings& extras = file.selection.extras;
  for (const std::string& extra : extras) add_once(project.offered.extras, extra);
  read_python_requires(file, project);
  project.unknown_dependencies.push_back(file.path);
  project.wanted.lines.push_back(
      {.text = file_url(file.beside(".")) + (extras.empty() ? "" : "[" + join(extras, ",") + "]"),
       .place = file.path,
       .editable = true});
}

void add_pip_files(Project& project, const PipFiles& more) {
  PipFiles& all = project.wanted;
  const auto append = [](auto& list, const auto& items) {
    list.insert(list.end(), items.begin(), items.end());
  };
  append(all.lines, more.lines);
  append(all.indexes, more.indexes);
  append(all.unread, more.unread);
  append(all.options, more.options);
  all.has_default_index = all.has_default_index && more.has_default_index;
}

std::optional<JsonIn> table_at(const JsonIn& document, std::string_view path) {
  std::optional<JsonIn> table = document;
  for (const std::string& key : split(path, '.')) {
    if (table) table = table->find(key);
  }
  return table;
}

std::vector<JsonIn> one_or_many(const JsonIn& value) {
  return value.is_list() ? value.items() : std::vector{value};
}

std::string to_text(const Dependency& dependency) {
  return dependency.name +
         (dependency.extras.empty() ? "" : "[" + join(dependency.extras, ",") + "]") +
         (dependency.url.empty() ? dependency.specifier : " @ " + dependency.url) +
         (dependency.marker.empty() ? "" : " ; " + dependency.marker);
}

std::string both_markers(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() ? a + b : fmt::format("({}) and ({})", a, b);
}

std::string git_location(const std::string& url, const std::string& revision,
                         const std::string& subfolder) {
  std::string location = url.substr(url.starts_with("git+") ? 4 : 0);
  // git's own short form, user@host:path, is no URL.
  if (const size_t colon = location.find(':');
      !contains(location, "://") && colon != std::string::npos)
    location = "ssh://" + location.replace(colon, 1, "/");
  return "git+" + location + (revision.empty() ? "" : "@" + revision) +
         (subfolder.empty() ? "" : "#subdirectory=" + subfolder);
}

}  // namespace gpuenv
