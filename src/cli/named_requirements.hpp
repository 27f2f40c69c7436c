#pragma once

#include "cli/request.hpp"
#include "project/project.hpp"

namespace gpuenv {

// A file's text, or for "-" that of standard input.
std::string read_requirements(const std::string& path);
// The file that a project's folder stands for. It says which that is.
std::string project_file_in(const Invocation& invocation, const fs::path& folder);
Selection selection_of(const RequestArguments& arguments);

// Adds what the command's words and its -r files ask for, and returns those files. A word that is
// the path of a file, or of a project's folder, counts as -r.
Strings add_named_requirements(const Invocation& invocation, Request& request,
                               const RequestArguments& arguments, const Site& site,
                               const Catalog& catalog);

}  // namespace gpuenv
