#pragma once

// Finds a Python of a version that a prefix's frameworks support.

#include "model/lock.hpp"
#include "python/clients.hpp"

namespace gpuenv {

// Where the machine may have interpreters: on PATH, and among pyenv's and uv's.
std::vector<fs::path> python_folders(const Environment& environment);

// Where a prefix's Python is to come from.
struct PythonSource {
  enum class Kind { prefix, machine, download };
  Kind kind;
  fs::path interpreter;  // Empty for a download.
  Versions versions;     // Those that would do, the newest first.
};

// The prefix's own Python if it has one, else `wish`, else the machine's newest that fits, else a
// download. Changes nothing. Throws if the first two do not fit, or if no client could download.
PythonSource choose_python(const fs::path& prefix, const Lock& lock, const fs::path& wish,
                           const Environment& environment);

// The interpreter to make a venv from. One that is downloaded lives in PREFIX/.python, so the
// prefix outlives every cache.
fs::path base_python(const fs::path& prefix, const PythonSource& source, const Clients& clients);

}  // namespace gpuenv
