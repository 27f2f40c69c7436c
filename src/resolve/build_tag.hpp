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

// Gives each requirement that names no build the one that the files' indexes serve. `names` are all
// that the files ask for. Throws if that is a build for the CPU.
std::vector<RequestWarning> choose_builds_by_index(Requirements& requirements,
                                                   const PipFiles& files, const Strings& names,
                                                   const Catalog& catalog);

}  // namespace gpuenv
