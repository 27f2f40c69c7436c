#include "cli/named_requirements.hpp"

#include <fmt/core.h>

#include "cli/inputs.hpp"
#include "resolve/pip_requirements.hpp"

namespace gpuenv {
namespace {

// A bare "torch" is a name, even beside a folder that is called so.
bool is_path(const std::string& word) {
  if (word.find_first_of("@:;") != std::string::npos || word.ends_with(".whl")) return false;
  return word == "." || word == ".." || contains(word, "/") ||
         has(Strings{".txt", ".in", ".toml", ".yml", ".yaml"},
             lower(fs::path(word).extension().string()));
}

// What to do with a project's file that is in another format than pip's; nothing if it is not.
std::string export_advice(const fs::path& path) {
  const std::string name = lower(path.filename().string());
  const std::string extension = fs::path(name).extension();
  if (name == "uv.lock") return "write one with: uv export -o requirements.txt";
  if (name == "pyproject.toml" || name == "setup.py")
    return fmt::format("write one with: uv pip compile {} -o requirements.txt",
                       shell_word(path.string()));
  if (has(Strings{".toml", ".yml", ".yaml"}, extension) ||
      has(Strings{"poetry.lock", "pdm.lock", "pixi.lock", "pipfile", "pipfile.lock"}, name))
    return "install it, and name that environment with --python";
  return "";
}

std::string requirements_file(const std::string& path) {
  if (!is_folder(path)) return path;
  const fs::path file = (fs::path(path) / "requirements.txt").lexically_normal();
  if (is_file(file)) return file;
  for (const std::string& name : list_folder(path)) {
    if (name == "pyproject.toml" || name == "setup.py" || name.starts_with("environment.y"))
      return (fs::path(path) / name).lexically_normal();
  }
  throw bad_input("bad_requirement", fmt::format("the folder {} has no requirements.txt", path),
                  {"name a requirements file with -r, or an environment with --python"});
}

std::string read_requirements(const std::string& path) {
  std::string text = read_input(path, "the requirements file");
  if (const std::string advice = export_advice(path); !advice.empty()) {
    throw bad_input(
        "bad_requirement",
        fmt::format("{} is not a pip requirements file, the one format that is read", path),
        {advice, "or name its frameworks, such as: gpuenv plan torch==2.8"});
  }
  return text;
}

}  // namespace

Strings add_named_requirements(Request& request, const RequestArguments& arguments,
                               const Site& site, const Catalog& catalog) {
  Strings names;
  Strings files;
  for (const std::string& word : arguments.words) (is_path(word) ? files : names).push_back(word);
  files.insert(files.end(), arguments.requirement_files.begin(), arguments.requirement_files.end());
  for (std::string& file : files) file = requirements_file(file);
  add_arguments(request, names, {site.arch, request.python}, catalog);
  const size_t named = request.requirements.size();
  add_requirements_files(request, files, read_requirements, site, catalog);
  for (size_t i = named; i < request.requirements.size(); ++i)
    request.from_files.push_back(request.requirements[i].name);
  return files;
}

}  // namespace gpuenv
