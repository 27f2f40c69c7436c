#include "python/interpreter.hpp"

#include <fmt/core.h>

#include <array>

#include "model/catalog.hpp"
#include "prefix/activation.hpp"
#include "python/venv.hpp"
#include "sys/access.hpp"

namespace gpuenv {
namespace {

using namespace std::chrono_literals;

constexpr std::array downloaders{"uv", "micromamba", "mamba", "conda"};
constexpr unsigned oldest_minor = 5;
constexpr unsigned newest_minor = 30;

Versions versions_for(const Lock& lock) {
  Versions versions;
  for (unsigned minor = newest_minor; minor >= oldest_minor; --minor) {
    const Version version(fmt::format("3.{}", minor));
    const auto takes = [&](const LockedFramework& f) { return takes_python(f.python, version); };
    if (std::ranges::all_of(lock.frameworks, takes)) versions.push_back(version);
  }
  return versions;
}

std::string needs_of(const Lock& lock) {
  Strings needs;
  for (const LockedFramework& framework : lock.frameworks) {
    if (framework.python.empty()) continue;
    needs.push_back(fmt::format("{} {} needs Python {}", framework.name, framework.version.text(),
                                framework.python));
  }
  return needs.empty() ? "a Python 3 is needed" : enumerate(needs);
}

// Unknown if it does not run, as a shim may not, or lacks one of the modules.
Version version_of(const fs::path& python, const std::string& modules,
                   const Environment& environment) {
  const std::string script = "import " + modules + "; print('%d.%d' % sys.version_info[:2])";
  const ChildResult answer = run_program({python, "-E", "-s", "-c", script}, environment, 30s);
  return answer.ok() ? Version::parse(trim(answer.out)).value_or(Version()) : Version();
}

// Debian's Python cannot make a venv without a further package.
Version version_of_base(const fs::path& python, const Environment& environment) {
  return version_of(python, "sys, venv, ensurepip, ssl", environment);
}

// One that all the prefix's users can reach comes before a newer one in a private folder.
fs::path find_on_machine(const fs::path& prefix, const Versions& versions,
                         const Environment& environment) {
  const std::vector<fs::path> folders = python_folders(environment);
  for (const bool is_private : {false, true}) {
    for (const Version& version : versions) {
      for (const fs::path& folder : folders) {
        fs::path python = folder / ("python" + version.text());
        if (is_file(python) && is_more_private(python, prefix) == is_private &&
            version_of_base(python, environment) == version)
          return python;
      }
    }
  }
  return {};
}

Error wrong_python(const Lock& lock, const fs::path& python, const Version& version,
                   const std::string& hint) {
  return bad_input(
      "bad_python",
      version.known()
          ? fmt::format("{}, and {} is {}", needs_of(lock), python.string(), version.text())
          : fmt::format("{} does not run, or cannot make a venv with pip", python.string()),
      {hint});
}

// uv makes a folder of its own naming in `home`; conda's clients make `fresh`.
Strings download_command(const fs::path& client, const fs::path& home, const fs::path& fresh,
                         const Version& version, bool offline) {
  const std::string series = version.part(1) == newest_minor ? "3" : version.text();
  Strings command{client, "python", "install", "--install-dir", home, series};
  if (client.filename() != "uv") {
    command = {client, "create",    "--yes",       "--quiet",         "--prefix",
               fresh,  "--channel", "conda-forge", "python=" + series};
  }
  if (offline) command.emplace_back("--offline");
  return command;
}

fs::path find_downloaded(const fs::path& home, const Versions& versions,
                         const Environment& environment) {
  for (const std::string& name : list_folder(home)) {
    fs::path python = home / name / "bin/python3";
    if (is_file(python) && has(versions, version_of_base(python, environment))) return python;
  }
  return {};
}

fs::path download(const fs::path& home, const Versions& versions, Clients clients) {
  if (fs::path kept = find_downloaded(home, versions, clients.environment); !kept.empty())
    return kept;
  clients.environment["UV_PYTHON_INSTALL_BIN"] = "0";  // Or it would link it into ~/.local/bin.
  Strings failures;
  for (const std::string name : downloaders) {
    const fs::path client = find_program(name, clients.environment);
    // A client may not know the very newest Python yet.
    for (size_t i = 0; i < std::min<size_t>(2, versions.size()) && !client.empty(); ++i) {
      clients.tell(fmt::format("getting Python {} through {}", versions[i].text(), name));
      const fs::path fresh =
          home / (name_taken(home / "conda") ? "conda-" + unique_suffix() : "conda");
      const ChildResult result =
          clients.run(download_command(client, home, fresh, versions[i], clients.offline));
      fs::path python = find_downloaded(home, versions, clients.environment);
      if (result.ok() && !python.empty()) return python;
      std::error_code ignored;
      fs::remove_all(fresh, ignored);
      if (i == 0) failures.push_back(fmt::format("{} {}", name, last_words(result)));
    }
  }
  throw failure("no_python",
                fmt::format("cannot get Python {}: {}", versions[0].text(), join(failures, "; ")),
                {"install one yourself, and name it with --python"});
}

}  // namespace

std::vector<fs::path> python_folders(const Environment& environment) {
  const Strings path = split(value_of(environment, "PATH"), ':');
  std::vector<fs::path> folders(path.begin(), path.end());
  fs::path pyenv = value_of(environment, "PYENV_ROOT");
  if (pyenv.empty()) pyenv = value_of(environment, "HOME") + "/.pyenv";
  fs::path uv = value_of(environment, "UV_PYTHON_INSTALL_DIR");
  if (uv.empty())
    uv = xdg_folder(environment, "XDG_DATA_HOME", ".local/share").replace_filename("uv/python");
  for (const fs::path& parent : {pyenv / "versions", uv}) {
    for (const std::string& name : list_folder(parent)) folders.push_back(parent / name / "bin");
  }
  std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
  return folders;
}

PythonSource choose_python(const fs::path& prefix, const Lock& lock, const fs::path& wish,
                           const Environment& environment) {
  const Versions versions = versions_for(lock);
  if (versions.empty()) {
    throw Error(Exit::no_plan, "no_common_python", "no Python fits: " + needs_of(lock),
                {"choose releases of about the same age, or give each a prefix of its own"});
  }
  const fs::path own = prefix / "bin/python";
  std::vector<fs::path> in_the_way = interpreter_files(prefix);
  if (name_taken(prefix / "bin/activate")) in_the_way.push_back(prefix / "bin/activate");
  if (!is_file(prefix / unfinished_venv) && !in_the_way.empty()) {
    if (!is_python_environment(prefix)) {
      throw failure(
          "name_taken",
          fmt::format("{} is no venv, and making it one would replace {}", prefix.string(),
                      in_the_way.front().string()),
          {"choose another --prefix, such as " + shell_word((prefix / ".venv").string())});
    }
    const Version version = version_of(own, "sys", environment);
    if (!has(versions, version))
      throw wrong_python(lock, own, version, "choose a new --prefix; it gets a Python that fits");
    return {PythonSource::Kind::prefix, own, versions};
  }
  if (!wish.empty()) {
    const Version version = version_of_base(wish, environment);
    if (!has(versions, version))
      throw wrong_python(lock, wish, version, "drop --python, and one that fits is looked for");
    return {PythonSource::Kind::machine, wish, versions};
  }
  if (const fs::path found = find_on_machine(prefix, versions, environment); !found.empty())
    return {PythonSource::Kind::machine, found, versions};
  const auto absent = [&](const char* name) { return find_program(name, environment).empty(); };
  if (std::ranges::all_of(downloaders, absent)) {
    throw failure("no_python",
                  fmt::format("{}, and this machine has none that can make a venv", needs_of(lock)),
                  {"install uv or micromamba, which need no root; gpuenv gets Python through them",
                   "or name an interpreter with --python"});
  }
  return {PythonSource::Kind::download, "", versions};
}

fs::path base_python(const fs::path& prefix, const PythonSource& source, const Clients& clients) {
  return source.kind == PythonSource::Kind::download
             ? download(prefix / ".python", source.versions, clients)
             : source.interpreter;
}

}  // namespace gpuenv
