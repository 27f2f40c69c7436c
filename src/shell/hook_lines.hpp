#pragma once

// What the hooks say in each shell. They work with the scripts of every release, and do nothing
// where the prefix's scripts are gone.
//
// Another venv's script replaces `deactivate` before it calls it, so the hook in that function does
// not run. But every such function unsets _OLD_VIRTUAL_PATH, and the hook watches for that: fish by
// an event, bash and zsh in the `hash` that follows, tcsh in `rehash`, and other shells in `unset`.

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "shell/hooks.hpp"

namespace gpuenv {

constexpr std::string_view csh_alias = "alias deactivate '";
constexpr std::string_view csh_variable = "set gpuenv_hook = ";

struct VenvHook {
  Strings first;
  Strings in_deactivate;  // They go behind the line that starts its definition.
  Strings last;
};

VenvHook venv_hook(Shell shell, const std::string& prefix, const std::string& definition);
Strings conda_hook(Shell shell, CondaEvent event, const std::string& prefix);
// A venv's alias, with gpuenv's undoing before its own.
std::string csh_deactivate_alias(const std::string& definition);

// Whether this line of a hook, of any release, is the one that sources the prefix's script.
bool activates(std::string_view line);
// The lines that were written before lines had checksums, but for tcsh's alias.
Strings unsummed_lines(Shell shell, const std::string& prefix);

}  // namespace gpuenv
