#pragma once

// A Python environment, as its files describe it. Nothing in it is imported.

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct Distribution {
  std::string name;     // Lower case, with hyphens.
  std::string version;  // As installed, with its build's tag where that can be told: 2.1.2+cu118.
  fs::path metadata;    // Its .dist-info or .egg-info.
};

struct PythonEnvironment {
  fs::path executable;
  Version version;                          // major.minor
  std::vector<fs::path> site_folders;       // In the order of import.
  std::vector<Distribution> distributions;  // The one that wins, for each name.
};

// `python` is an interpreter, a name on PATH, or an environment's folder. A launcher script, such
// as a pyenv shim, is asked for the interpreter behind it.
PythonEnvironment read_python(const std::string& python, const Environment& environment);

// The distributions in one folder, such as site-packages, with no interpreter.
PythonEnvironment read_site_folder(const fs::path& folder);

}  // namespace gpuenv
