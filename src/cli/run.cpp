#include <fmt/core.h>

#include <cstdlib>

#include "cli/inputs.hpp"
#include "cli/output.hpp"
#include "prefix/activation.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

Exit run(const Invocation& invocation) {
  const Strings& command = invocation.arguments.words;
  if (command.empty()) {
    throw bad_input("usage", "no command was given",
                    {"for example: gpuenv run --prefix DIR -- python train.py"});
  }
  const Generation generation = chosen_prefix(invocation).require_current();
  const int cause = exec_program(command, activated(invocation.environment, lock_of(generation),
                                                    generation.prefix, generation.folder));
  Output(invocation)
      .error(failure("cannot_run", os_failure(cause, "run " + command.front()).what(),
                     {"check its name, and that it is an executable on PATH"}));
  // As shells and env(1) do, so that scripts can tell this from the command's own failure.
  std::exit(cause == ENOENT ? 127 : 126);
}

}  // namespace

Command run_command() {
  return {"run",
          "Run one command in a prefix's environment",
          {prefix_options(),
           {{"command", "", "The program and its arguments, after --", &Arguments::words}}},
          run};
}

}  // namespace gpuenv
