#pragma once

// From a path to the facts of its files. Nothing that is read is run.

#include <vector>

#include "inspect/subject.hpp"
#include "probe/python.hpp"

namespace gpuenv {

// One subject for an ELF file, a wheel or a folder. For a Python environment, named by its folder,
// its interpreter or its site-packages, those of inspect_python. Throws on a file that is damaged.
std::vector<Subject> inspect_path(const fs::path& path, const Environment& environment);

// One subject for each distribution that uses or brings a GPU library, binds to a framework, or has
// a damaged library.
std::vector<Subject> inspect_python(const PythonEnvironment& python);

}  // namespace gpuenv
