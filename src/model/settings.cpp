#include "model/settings.hpp"

#include "base/text.hpp"
#include "base/unicode.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view edited =
    "PATH LD_LIBRARY_PATH LIBRARY_PATH LD_RUN_PATH CUDA_HOME CUDA_PATH ROCM_PATH GPUENV_PREFIX "
    "VIRTUAL_ENV PYTHONHOME";

// One of the shells refuses to set these, or would run their value.
constexpr std::string_view of_shells =
    "_ IFS PWD OLDPWD SHLVL UID EUID GID EGID PPID USERNAME ENV BASH_ENV BASHOPTS SHELLOPTS PS1 "
    "PS2 "
    "PS4 PROMPT PROMPT_COMMAND argv cdpath fpath history hostname path pipestatus prompt status "
    "umask version";

}  // namespace

std::string objection_to_setting(const std::string& name, const std::string& value) {
  if (!is_variable_name(name))
    return "a variable's name is made of letters, digits and '_', and starts with no digit";
  if (has(words(edited), name) || lower(name).starts_with("_gpuenv"))
    return "activation itself sets " + name;
  if (has(words(of_shells), name)) return name + " belongs to the shell";
  if (printable(value) != value) return "activation scripts cannot hold control characters";
  if (!is_utf8(value))
    return "a lock holds only UTF-8, and '" + escape_invalid_utf8(value) + "' is not that";
  if (name == "XLA_FLAGS" && !value.starts_with('-'))
    return "XLA_FLAGS is joined with other flags, so it must start with '-'";
  return "";
}

}  // namespace gpuenv
