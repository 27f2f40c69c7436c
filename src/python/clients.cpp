#include "python/clients.hpp"

#include <fmt/core.h>

#include "base/error.hpp"

namespace gpuenv {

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
