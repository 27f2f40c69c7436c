#include <fmt/core.h>

#include <cstdlib>

#include "cli/inputs.hpp"
#include "cli/output.hpp"
#include "cli/visible_gpus.hpp"
#include "prefix/activation.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

struct RunArguments {
  std::string prefix;
  std::string visible_gpus;
  Strings words;
};

Exit run_in_prefix(const Invocation& invocation, const RunArguments& arguments) {
  const Strings& command = arguments.words;
  if (command.empty()) {
    throw bad_input("usage", "no command was given",
                    {"for example: gpuenv run --prefix DIR -- python train.py"});
  }
  const Generation generation = chosen_prefix(invocation, arguments.prefix).require_current();
  const Lock lock = lock_of(generation);
  if (invocation.environment.contains("_GPUENV_MODULE") &&
      value_of(invocation.environment, "GPUENV_PREFIX") != generation.prefix)
    Output(invocation)
        .warning(
            "another prefix's module is loaded, and its libraries stay on the path; unload it "
            "first");
  Environment environment =
      activated(invocation.environment, lock, generation.prefix, generation.folder);
  const std::string& gpus = arguments.visible_gpus;
  const std::vector<Fd> claims =
      gpus.empty() ? std::vector<Fd>() : make_visible(gpus, lock.platform, environment);
  const int cause = exec_program(command, environment);
  Output(invocation)
      .error(failure("cannot_run", os_failure(cause, "run " + command.front()).what(),
                     {"check its name, and that it is an executable on PATH"}));
  // As shells and env(1) do, so that scripts can tell this from the command's own failure.
  std::exit(cause == ENOENT ? 127 : 126);
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  return {"run",
          "Run one command in a prefix's environment",
          {prefix_options(arguments->prefix),
           {{"--gpus", "LIST", "Show it only these GPUs: 3,4, or idle, or idle:N for N idle ones",
             &arguments->visible_gpus},
            {"command", "", "The program and its arguments, after --", &arguments->words}}},
          run_with(run_in_prefix, arguments)};
}

}  // namespace gpuenv
