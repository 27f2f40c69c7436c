#include "python/venv.hpp"

#include "prefix/activation.hpp"
#include "prefix/prefix.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

// The documented steps of EnvBuilder.create. The scripts are written into the staged folder, and
// name the final one.
constexpr const char* builder_script = R"python(
import os, sys, venv
staged, final = sys.argv[1:]
builder = venv.EnvBuilder(symlinks=True)
context = builder.ensure_directories(staged)
builder.create_configuration(context)
builder.setup_python(context)
context.env_dir = final
context.env_exe = os.path.join(final, "bin", os.path.basename(context.env_exe))
builder.setup_scripts(context)
)python";

bool is_same(const fs::path& a, const fs::path& b) {
  return link_target(a) == link_target(b) &&
         (!link_target(a).empty() || try_read_file(a) == try_read_file(b));
}

bool holds_only_gpuenvs(const fs::path& prefix) {
  const auto links = prefix_links(generation_in(prefix, 1));
  return std::ranges::all_of(list_folder(prefix), [&](const std::string& name) {
    return links.contains(name) || name == ".gpuenv" || name == ".python";
  });
}

void move_in(const fs::path& from, const fs::path& to, std::vector<KeptFile>& kept) {
  if (!name_taken(to)) return rename_path(from, to);
  if (is_folder(from) && is_folder(to)) {
    if (!link_target(from).empty()) return;  // lib64
    for (const std::string& name : list_folder(from)) move_in(from / name, to / name, kept);
  } else if (!is_same(from, to)) {
    kept.push_back({to, to, "has the name of one of the venv's own files"});
  }
}

}  // namespace

std::vector<fs::path> interpreter_files(const fs::path& folder) {
  std::vector<fs::path> files;
  if (name_taken(folder / venv_marker)) files.push_back(folder / venv_marker);
  for (const std::string& name : list_folder(folder / "bin")) {
    if (name.starts_with("python") && name.find_first_not_of("0123456789.", 6) == std::string::npos)
      files.push_back(folder / "bin" / name);
  }
  return files;
}

std::vector<KeptFile> make_venv(const fs::path& prefix, const fs::path& base,
                                const Clients& clients) {
  clients.tell("making a venv from " + base.string());
  const Staging staging(prefix / ".gpuenv");
  const fs::path staged = staging.path() / "venv" / prefix.filename();  // It gives the prompt.
  clients.require("venv", {base, "-I", "-c", builder_script, staged, prefix});
  replace_file(staged / venv_marker,
               replace_all(read_file(staged / venv_marker), staged.string(), prefix.string()));
  // In a project, this would hide all of its files from git.
  if (holds_only_gpuenvs(prefix)) write_file(staged / ".gitignore", "*\n");

  if (!name_taken(prefix / unfinished_venv)) write_file(prefix / unfinished_venv, "");
  std::vector<KeptFile> kept;
  // Only a run that was stopped has left such files, perhaps for another Python.
  for (const fs::path& file : interpreter_files(prefix)) {
    const fs::path inner = file.lexically_relative(prefix);
    if (!is_same(file, staged / inner))
      kept.push_back(
          {file, set_aside(file, set_aside_folder(prefix) / inner), "is of an unfinished venv"});
  }
  move_in(staged, prefix, kept);
  return kept;
}

void provide_pip(const fs::path& prefix, const Clients& clients) {
  const fs::path python = prefix / "bin/python";
  const bool is_new = is_file(prefix / unfinished_venv);
  const auto has_pip = [&] {
    return run_program({python, "-I", "-c", "import pip"}, clients.environment,
                       std::chrono::seconds(30))
        .ok();
  };
  if (is_new || !has_pip())
    clients.require("ensurepip", {python, "-I", "-m", "ensurepip", "--upgrade", "--default-pip"});
  // An old Python comes with a pip that does not know today's wheels.
  if (is_new && !clients.offline)
    (void)clients.run(clients.pip_install(python, {"--quiet", "--upgrade", "pip"}));
  fs::remove(prefix / unfinished_venv);
}

}  // namespace gpuenv
