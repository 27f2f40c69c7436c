#include "python/clients.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace gpuenv {

// pip passes over an empty variable, and takes an empty --root or --prefix for a path. So a setting
// is given the value that changes nothing, where it can be in a variable, which also reaches the
// pip that installs a build's dependencies.
void Clients::confine_pip(const fs::path& folder, const std::vector<PipRedirect>& redirects) {
  for (const auto& [kind, rule] : redirects) {
    environment.erase(rule);
    switch (kind) {
      case PipRedirect::Kind::target:
        pip_options.emplace_back("--target=");
        break;
      case PipRedirect::Kind::user:
        pip_options.emplace_back("--no-user");
        break;
      case PipRedirect::Kind::prefix:
        environment["PIP_PREFIX"] = folder;
        break;
      case PipRedirect::Kind::root:
        environment["PIP_ROOT"] = "/";
        break;
      case PipRedirect::Kind::python:
        // pip starts itself again under that interpreter, and without -I.
        environment["PIP_PYTHON"] = folder / "bin/python";
        environment["PYTHONNOUSERSITE"] = "1";
        environment.erase("PYTHONPATH");
        environment.erase("PYTHONHOME");
        break;
    }
  }
}

// -I: or pip would count what is on PYTHONPATH as installed.
Strings Clients::pip_install(const fs::path& python, const Strings& arguments) const {
  Strings command{python, "-I", "-m", "pip", "install"};
  command.insert(command.end(), pip_options.begin(), pip_options.end());
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

ChildResult Clients::run(const Strings& command) const {
  using namespace std::chrono_literals;
  return run_program(command, environment, 24h, {.echo = echo, .grace = 5s});
}

void Clients::require(const std::string& name, const Strings& command) const {
  const ChildResult result = run(command);
  if (result.ok()) return;
  throw failure("python_step_failed", fmt::format("{} {}", name, last_words(result)),
                {"the command was: " + shell_line(command)});
}

}  // namespace gpuenv
