#pragma once

// Reads what uv has installed, and holds it against the machines and against its frameworks.

#include "resolve/plan.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct Fault {
  Exclusion release;
  Error error;        // For when no other release will do.
  bool fatal = true;  // Otherwise the environment works but for that package.
};

struct Verdict {
  Plan plan;  // The GPU libraries that the environment needs. With a fatal fault it is empty.
  std::optional<Fault> fault;
  Strings modules;  // One of each package with GPU code, to import.
};

// `request` has the planning flags. Throws with exit code 3 if no one package is to blame for a
// refusal. The packages of `tolerated` get a warning, and no fault, for what is not fatal.
Verdict judge_environment(const fs::path& venv, Request request, const Catalog& catalog,
                          const Site& site, const Strings& tolerated);

}  // namespace gpuenv
