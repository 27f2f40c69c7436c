#pragma once

// The edits as scripts to source. Values are quoted, so they stay text whatever they hold, short of
// control characters. Each script first finds its prefix, and fails without a change if it cannot.
// It then undoes any active prefix, and defines gpuenv_deactivate.

#include <string>

#include "shell/edits.hpp"
#include "shell/place.hpp"

namespace gpuenv {

// For sh, bash and zsh.
std::string posix_script(const Activation& activation, const ScriptOrigin& place);
std::string fish_script(const Activation& activation, const ScriptOrigin& place);

// csh has no functions, so its deactivation is a second file, deactivate.csh.
std::string csh_script(const Activation& activation, const ScriptOrigin& place);
std::string csh_deactivation_script();

// The text as one word of that shell.
std::string posix_quoted(const std::string& text);
std::string fish_quoted(const std::string& text);
std::string csh_quoted(const std::string& text);

}  // namespace gpuenv
