#include "project/project.hpp"

#include <fmt/core.h>

#include "project/formats.hpp"

namespace gpuenv {
namespace {

enum class Format {
  pip,
  pyproject,
  uv_lock,
  pylock,
  poetry_lock,
  conda_environment,
  conda_list,
  setup
};

bool has_line(const std::string& text, std::string_view start) {
  return text.starts_with(start) || contains(text, fmt::format("\n{}", start));
}

void refuse_unread_format(const std::string& path) {
  const std::string name = lower(fs::path(path).filename().string());
  std::string format;
  std::string advice = "install it, and name that environment with --python";
  if (name.starts_with("pipfile")) {
    format = "a file of Pipenv's";
    advice = "write a requirements file with: pipenv requirements > requirements.txt";
  } else if (name == "pdm.lock") {
    format = "a lock of PDM's";
    advice = "name the pyproject.toml beside it, or write a requirements file with: pdm export";
  } else if (name.starts_with("pixi.")) {
    format = "a file of pixi's";
  } else if (name.ends_with("conda-lock.yml") || name == "meta.yaml" || name == "recipe.yaml") {
    format = contains(name, "lock") ? "a lock of conda-lock's" : "a conda recipe";
  } else if (name.starts_with("dockerfile") || name.ends_with(".ipynb")) {
    format = name.ends_with(".ipynb") ? "a notebook" : "a Dockerfile";
  } else {
    return;
  }
  throw bad_input("bad_requirement",
                  fmt::format("{} is {}, which gpuenv does not read", path, format),
                  {advice, "or name its frameworks, such as: gpuenv plan torch==2.8"});
}

// Only conda writes NAME=VERSION=BUILD.
bool is_conda_list(const std::string& text) {
  if (has_line(text, "@EXPLICIT") || has_line(text, "# platform: ") ||
      has_line(text, "# packages in environment at "))
    return true;
  const Strings all = split(text.substr(0, 4096), '\n');
  return std::ranges::any_of(all, [](const std::string& line) {
    const Strings fields = split(trim(line), '=');
    return fields.size() == 3 && !has(fields, "") &&
           line.find_first_of("#<>!~;/ ,") >= trim(line).size();
  });
}

// A file's name says its format, or else its text does.
Format format_of(const ProjectText& file) {
  const std::string name = lower(fs::path(file.path).filename().string());
  const std::string& text = file.text;
  if (name == "setup.py" || name == "setup.cfg") return Format::setup;
  if (name == "uv.lock") return Format::uv_lock;
  if (name == "poetry.lock") return Format::poetry_lock;
  if (name.starts_with("pylock.") || has_line(text, "[[packages]]")) return Format::pylock;
  if (has_line(text, "[[package]]"))
    return has_line(text, "content-hash") ? Format::poetry_lock : Format::uv_lock;
  if (name.ends_with(".toml") || has_line(text, "[project]") || has_line(text, "[tool.") ||
      has_line(text, "[dependency-groups]"))
    return Format::pyproject;
  if (name.ends_with(".yml") || name.ends_with(".yaml") || has_line(text, "dependencies:"))
    return Format::conda_environment;
  return is_conda_list(text) ? Format::conda_list : Format::pip;
}

void check_selection(const Strings& wanted, const Strings& offered, const std::string& kind,
                     const Strings& paths) {
  for (const std::string& name : wanted) {
    if (has(offered, name)) continue;
    throw bad_input("bad_requirement",
                    fmt::format("{} has no {} '{}'", enumerate(paths, "or"), kind, name),
                    {offered.empty() ? fmt::format("it has none, so drop --{}", kind)
                                     : fmt::format("it has {}", enumerate(offered))});
  }
}

// The folder's files of dependencies, in ranks. Those of one rank have an equal claim.
std::vector<Strings> ranked_files(const fs::path& folder, const ReadFile& read) {
  const Selection none;
  const auto present = [&](Strings names) {
    std::erase_if(names, [&](const std::string& name) { return !is_file(folder / name); });
    return names;
  };
  const auto opened = [&](const std::string& name) {
    return open_project_text((folder / name).lexically_normal(), none, read);
  };
  const bool declared =
      is_file(folder / "pyproject.toml") && declares_dependencies(opened("pyproject.toml").toml());
  Strings lists = present({"environment.yml", "environment.yaml", "requirements.txt"});
  // An environment that includes the requirements file holds all.
  if (lists.size() == 2 && lists.back() == "requirements.txt" &&
      contains(opened(lists.front()).text, "requirements.txt"))
    lists.pop_back();
  Strings builds = present({"setup.py", "setup.cfg", "pyproject.toml"});
  std::erase_if(builds, [&](const std::string& name) {
    return name != "setup.py" && (declared || !(has_line(opened(name).text, "[project]") ||
                                                has_line(opened(name).text, "[options]")));
  });
  builds.resize(std::min<size_t>(builds.size(), 1));
  Strings others;
  for (const std::string& name : list_folder(folder)) {
    const bool pips =
        name.starts_with("requirements") && (name.ends_with(".txt") || name.ends_with(".in"));
    const bool condas = (name.starts_with("env") || name.starts_with("conda")) &&
                        (name.ends_with(".yml") || name.ends_with(".yaml"));
    if ((pips || condas) && !has(lists, name) && is_file(folder / name)) others.push_back(name);
  }
  return {present({"uv.lock", "poetry.lock", "pylock.toml"}),
          declared ? Strings{"pyproject.toml"} : Strings(),
          lists,
          builds,
          others,
          present({"Pipfile", "pixi.toml"})};
}

}  // namespace

Project read_project(const Strings& paths, const Selection& selection, const ReadFile& read) {
  Project project;
  std::map<std::string, std::string> texts;  // Standard input can be read only once.
  Strings pip_paths;
  for (const std::string& path : paths) {
    refuse_unread_format(path);
    const ProjectText file = open_project_text(path, selection, read);
    switch (format_of(file)) {
      case Format::pip:
        pip_paths.push_back(path);
        if (path == "-") texts.try_emplace(path, file.text);
        break;
      case Format::pyproject:
        read_pyproject(file, project);
        break;
      case Format::uv_lock:
        read_uv_lock(file, project);
        break;
      case Format::pylock:
        read_pylock(file, project);
        break;
      case Format::poetry_lock:
        read_poetry_lock(file, project);
        break;
      case Format::conda_environment:
        read_conda_environment(file, project);
        break;
      case Format::conda_list:
        read_conda_list(file, project);
        break;
      case Format::setup:
        add_unbuilt_package(file, project);
        break;
    }
  }
  add_pip_files(project, read_pip_files(pip_paths, [&](const std::string& path) {
                  return texts.contains(path) ? texts[path] : read(path);
                }));
  check_selection(selection.extras, project.offered.extras, "extra", paths);
  check_selection(selection.groups, project.offered.groups, "group", paths);
  return project;
}

ProjectFile find_project_file(const fs::path& folder, const ReadFile& read) {
  ProjectFile found;
  for (const Strings& rank : ranked_files(folder, read)) {
    if (found.path.empty() && rank.size() > 1) {
      Strings hints;
      for (const std::string& name : rank)
        hints.push_back("-r " + shell_word((folder / name).lexically_normal().string()));
      throw bad_input(
          "ambiguous_project",
          fmt::format("the folder {} has {}, and gpuenv cannot tell which one to follow",
                      folder.string(), enumerate(rank)),
          {"name one with " + enumerate(hints, "or")});
    }
    for (const std::string& name : rank) {
      // A lock stands for the pyproject.toml that it was made from.
      if (found.path.empty()) {
        found.path = (folder / name).lexically_normal();
      } else if (name != "pyproject.toml") {
        found.others.push_back(name);
      }
    }
  }
  if (!found.path.empty()) return found;
  throw bad_input("bad_requirement",
                  fmt::format("the folder {} has no requirements.txt, pyproject.toml, "
                              "environment.yml or setup.py",
                              folder.string()),
                  {"name a file of dependencies with -r"});
}

}  // namespace gpuenv
