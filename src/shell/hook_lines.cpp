#include "shell/hook_lines.hpp"

#include <fmt/core.h>

#include "shell/scripts.hpp"

namespace gpuenv {
namespace {

// Each line is a whole command. In each, <prefix> stands for the quoted prefix.

// A prefix that is active is undone before the venv notes PATH. If it is a module's or a parent
// shell's, there is no function for that until a script has been read.
constexpr std::string_view posix_undo = R"sh(
    if [ -n "${_GPUENV_EDITS-}" ] && ! command -v gpuenv_deactivate >/dev/null && [ -f <prefix>/activate ]; then . <prefix>/activate || true; fi
    if command -v _gpuenv_leave >/dev/null; then _gpuenv_leave; fi
    if command -v gpuenv_deactivate >/dev/null; then gpuenv_deactivate; fi
)sh";

// Functions keep the alias that they were read under, so it vanishes with the variable.
constexpr std::string_view posix_activate = R"sh(
_gpuenv_leave() { case ${_gpuenv_watch-} in hash) unset -f hash ;; ?*) unalias unset || true ;; esac; _gpuenv_watch=; unset _gpuenv_watch; unset -f _gpuenv_leave _gpuenv_then; if command -v gpuenv_deactivate >/dev/null; then gpuenv_deactivate; fi; }
_gpuenv_then() { "$@" || return; if [ -z "${_OLD_VIRTUAL_PATH+set}" ]; then _gpuenv_leave; fi; }
if [ -n "${BASH_VERSION-}${ZSH_VERSION-}" ] && ! typeset -f hash >/dev/null; then eval 'function hash { _gpuenv_then builtin hash "$@"; }'; _gpuenv_watch=hash; fi
if [ -z "${BASH_VERSION-}${ZSH_VERSION-}" ] && ! alias unset >/dev/null 2>&1; then alias unset='${_gpuenv_watch-} unset'; _gpuenv_watch=_gpuenv_then; fi
_gpuenv_hook=${BASH_SOURCE-}; if [ -n "${ZSH_VERSION-}" ]; then _gpuenv_hook=${funcsourcetrace[@]:0:1}; _gpuenv_hook=${_gpuenv_hook%:*}; fi
if [ -f "${_gpuenv_hook-}" ] && [ ! -L "$_gpuenv_hook" ] && [ -f "${_gpuenv_hook%activate}../gpu/activate" ]; then . "${_gpuenv_hook%activate}../activate"; elif [ -f <prefix>/activate ]; then . <prefix>/activate; fi
)sh";

constexpr std::string_view fish_undo = R"fish(
    functions -e _gpuenv_leave
    if set -q _GPUENV_EDITS; and not functions -q gpuenv_deactivate; and test -f <prefix>/activate.fish; source <prefix>/activate.fish; end
    if functions -q gpuenv_deactivate; gpuenv_deactivate; end
)fish";

constexpr std::string_view fish_activate = R"fish(
function _gpuenv_leave --on-variable _OLD_VIRTUAL_PATH; set -q _OLD_VIRTUAL_PATH; and return; functions -e _gpuenv_leave; if functions -q gpuenv_deactivate; gpuenv_deactivate; end; end
set -l _gpuenv_hook (builtin realpath -- (status filename) 2>/dev/null | string replace -r '/bin/[^/]*$' '')
if test -f "$_gpuenv_hook/gpu/activate.fish"; source "$_gpuenv_hook/activate.fish"; else if test -f <prefix>/activate.fish; source <prefix>/activate.fish; end
)fish";

// virtualenv's script does not call `deactivate`, so an active prefix is undone before all else.
constexpr std::string_view csh_undo = R"csh(
set gpuenv_hook = <prefix>/gpu/deactivate.csh
if (-f $gpuenv_hook:q) source $gpuenv_hook:q
)csh";

constexpr std::string_view csh_activate = R"csh(
if ("`alias rehash`" == "") alias rehash 'rehash; if ($?_OLD_VIRTUAL_PATH == 0) unalias rehash; if ($?_OLD_VIRTUAL_PATH == 0 && -f $gpuenv_hook:q) source $gpuenv_hook:q'
if (-f <prefix>/activate.csh) source <prefix>/activate.csh
)csh";

// CONDA_PREFIX names the environment that is being entered or left, which may be a copy. <then>
// follows the script: a shell may have inherited the environment but not the function, so leaving
// reads the script again.
constexpr std::string_view posix_conda = R"sh(
if [ -f "${CONDA_PREFIX-}/gpu/activate" ]; then . "${CONDA_PREFIX-}/activate"<then>; elif [ -f <prefix>/activate ]; then . <prefix>/activate<then>; fi
)sh";

constexpr std::string_view fish_conda = R"fish(
if test -f "$CONDA_PREFIX/gpu/activate.fish"; source "$CONDA_PREFIX/activate.fish"<then>; else if test -f <prefix>/activate.fish; source <prefix>/activate.fish<then>; end
)fish";

constexpr std::string_view csh_conda = R"csh(
set gpuenv_hook = <prefix>; if ($?CONDA_PREFIX) eval 'if (-f $CONDA_PREFIX:q/gpu/activate.csh) set gpuenv_hook = $CONDA_PREFIX:q'
if (-f $gpuenv_hook:q/gpu/<then>.csh) source $gpuenv_hook:q/gpu/<then>.csh
)csh";

Strings lines_of(std::string_view text, const std::string& quoted_prefix) {
  return split(replace_all(text.substr(1, text.size() - 2), "<prefix>", quoted_prefix), '\n');
}

}  // namespace

VenvHook venv_hook(Shell shell, const std::string& prefix, const std::string& definition) {
  if (shell == Shell::posix) {
    const std::string word = posix_quoted(prefix);
    return {{}, lines_of(posix_undo, word), lines_of(posix_activate, word)};
  }
  if (shell == Shell::fish) {
    const std::string word = fish_quoted(prefix);
    return {{}, lines_of(fish_undo, word), lines_of(fish_activate, word)};
  }
  const std::string word = csh_quoted(prefix);
  return {
      lines_of(csh_undo, word), {csh_deactivate_alias(definition)}, lines_of(csh_activate, word)};
}

Strings conda_hook(Shell shell, CondaEvent event, const std::string& prefix) {
  const bool leaving = event == CondaEvent::deactivate;
  if (shell == Shell::csh) {
    return lines_of(replace_all(csh_conda, "<then>", leaving ? "deactivate" : "activate"),
                    csh_quoted(prefix));
  }
  const std::string_view then = leaving ? " && gpuenv_deactivate" : "";
  return shell == Shell::posix
             ? lines_of(replace_all(posix_conda, "<then>", then), posix_quoted(prefix))
             : lines_of(replace_all(fish_conda, "<then>", then), fish_quoted(prefix));
}

std::string csh_deactivate_alias(const std::string& definition) {
  return fmt::format("{}if (-f $gpuenv_hook:q) source $gpuenv_hook:q; {}", csh_alias,
                     definition.substr(csh_alias.size()));
}

bool activates(std::string_view line) {
  return line.starts_with("if [ -f ") || line.starts_with("if test -f ") ||
         (line.starts_with("if (-f ") && !line.starts_with("if (-f $gpuenv_hook:q)"));
}

Strings unsummed_lines(Shell shell, const std::string& prefix) {
  if (shell == Shell::posix) {
    const std::string start =
        fmt::format("if [ -f {0} ]; then . {0}", posix_quoted(prefix + "/activate"));
    return {start + "; fi", start + "; gpuenv_deactivate; fi",
            "    if command -v gpuenv_deactivate >/dev/null; then gpuenv_deactivate; fi"};
  }
  if (shell == Shell::fish) {
    const std::string start =
        fmt::format("if test -f {0}; source {0}", fish_quoted(prefix + "/activate.fish"));
    return {start + "; end", start + "; gpuenv_deactivate; end",
            "    if functions -q gpuenv_deactivate; gpuenv_deactivate; end"};
  }
  const std::string undo = csh_quoted(prefix + "/gpu/deactivate.csh");
  return {fmt::format("if (-f {0}) source {0}", csh_quoted(prefix + "/activate.csh")),
          fmt::format("if (-f {0}) source {0}", undo), std::string(csh_variable) + undo};
}

}  // namespace gpuenv
