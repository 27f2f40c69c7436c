#pragma once

// `apply --install-framework`: the venv, pip, and an import of each framework.

#include "engine/context.hpp"
#include "engine/journal.hpp"
#include "python/interpreter.hpp"

namespace gpuenv {

struct PythonPlan {
  PythonStep step;
  PythonSource source;
  std::vector<Strings> pip_calls;
  std::vector<PipRedirect> redirects;  // They are overridden.
};

// Changes nothing. Throws if the step plainly cannot succeed.
PythonPlan plan_python(const EngineContext& context, const fs::path& prefix, const Lock& lock,
                       const PythonStep& step, bool with_kernel);

struct InstalledPython {
  fs::path executable;
  Strings imported;  // The other frameworks need a driver for that.
};

InstalledPython install_python(const EngineContext& context, const Generation& generation,
                               const Lock& lock, const PythonPlan& plan);

}  // namespace gpuenv
