#pragma once

// How the names of wheels and of indexes say which build of a release they hold.

#include "resolve/pip_file.hpp"
#include "resolve/request.hpp"

namespace gpuenv {

// Whether a tag such as "cu999", "rocm6.4" or "cpu" names the hardware that a wheel is built for.
// "32f93b1" and "nv24.5" do not.
bool is_hardware_tag(std::string_view tag);

// The framework's variant that a tag names, alone or among other things, as "cuda11.cudnn86" and
// "pt21cu118" do. Empty if it names none.
std::string variant_in_tag(std::string_view tag, const Framework& framework);

// The series of PyTorch that an extension's tag or address says it was built for, as "pt21cu118",
// "cu12torch2.4cxx11abiFALSE" and "torch-2.1.0+cu118.html" do; else unknown.
Version torch_named_in(std::string_view text);

// Gives each requirement that names no build the one that the files' indexes serve. `names` are all
// that the files ask for. Throws if that is a build for the CPU.
std::vector<RequestWarning> choose_builds_by_index(Requirements& requirements,
                                                   const PipFiles& files, const Strings& names,
                                                   const Catalog& catalog);

// The same by the CUDA release that a conda environment names. A framework that has only one build
// of each release is narrowed to the releases for that CUDA.
std::vector<RequestWarning> choose_builds_by_toolkit(Requirements& requirements,
                                                     const Version& cuda, const Catalog& catalog);

// Gives each pinned framework that brings its libraries, and names no build, the default one.
void keep_default_builds(Requirements& requirements, const Catalog& catalog);

}  // namespace gpuenv
