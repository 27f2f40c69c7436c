#pragma once

#include <functional>

#include "sys/process.hpp"

namespace gpuenv {

// Runs pip, uv and conda's clients, which follow their own settings.
struct Clients {
  Environment environment;
  bool offline = false;
  std::function<void(const std::string&)> tell;  // Hears what is about to be done.
  Echo echo;                                     // Hears what they print.

  [[nodiscard]] ChildResult run(const Strings& command) const;
  // Throws if it fails.
  void require(const std::string& name, const Strings& command) const;
};

}  // namespace gpuenv
