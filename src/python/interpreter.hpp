#pragma once

// Makes a prefix a Python environment of a version that its frameworks support.

#include "model/lock.hpp"
#include "python/clients.hpp"

namespace gpuenv {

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

// Makes the venv, unless the prefix has a Python, and sees that it has pip. A downloaded
// interpreter lives in PREFIX/.python, so the prefix outlives every cache.
void provide_python(const fs::path& prefix, const PythonSource& source, const Clients& clients);

}  // namespace gpuenv
