#pragma once

#include <functional>

#include "fetch/pip_redirects.hpp"
#include "sys/process.hpp"

namespace gpuenv {

// Runs pip, uv and conda's clients, which follow their own settings.
struct Clients {
  Environment environment;
  bool offline = false;
  std::function<void(const std::string&)> tell;  // Hears what is about to be done.
  Echo echo;                                     // Hears what they print.
  Strings pip_options;                           // For every `pip install`.

  // Overrides each of these settings, so that pip installs into the environment in `folder`.
  void confine_pip(const fs::path& folder, const std::vector<PipRedirect>& redirects);
  // The start of a `pip install` command.
  [[nodiscard]] Strings pip_install(const fs::path& python, const Strings& arguments) const;

  [[nodiscard]] ChildResult run(const Strings& command) const;
  // Throws if it fails.
  void require(const std::string& name, const Strings& command) const;
};

}  // namespace gpuenv
