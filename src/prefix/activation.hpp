#pragma once

#include <map>
#include <string>

#include "model/lock.hpp"
#include "shell/edits.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// The files by which a venv and a conda environment are known.
constexpr std::string_view venv_marker = "pyvenv.cfg";
constexpr std::string_view conda_marker = "conda-meta/history";
// This one is there while gpuenv makes a venv, so that a stopped run is not taken for a whole one.
constexpr std::string_view unfinished_venv = ".gpuenv/unfinished-venv";
bool is_python_environment(const fs::path& folder);

// The link to the folder of the Python packages that the lock borrows libraries from.
fs::path packages_link(const fs::path& prefix);

// That link, or for a lock with packages of its own, their folder in the generation.
fs::path packages_folder(const Lock& lock, const fs::path& prefix, const fs::path& generation);

// The same edits for the launcher, as prefix/environment.hpp describes them.
std::string launch_text(const Lock& lock, const fs::path& prefix, const fs::path& generation);

// Throws if the loader or a shell could not take this folder's path.
void check_activatable(const fs::path& folder);

// The edits name the generation itself and not the `gpu` link, so a running job keeps its version.
Activation activation_of(const Lock& lock, const fs::path& prefix, const fs::path& generation);
// The edits that its scripts would choose now, in an environment with no active prefix.
Edits edits_here(const Activation& activation, const Environment& environment);

// The environment that sourcing the generation's script would give on this machine.
Environment activated(const Environment& environment, const Lock& lock, const fs::path& prefix,
                      const fs::path& generation);

// The activation scripts of a generation, by file name.
std::map<std::string, std::string> activation_scripts(const Lock& lock, const fs::path& prefix,
                                                      const fs::path& generation);

// Whether the text of an `activate`, of any release, was written for this folder.
bool script_names(std::string_view script, const fs::path& generation);

}  // namespace gpuenv
