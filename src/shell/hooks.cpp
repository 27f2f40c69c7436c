#include "shell/hooks.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "shell/scripts.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view mark = "  # gpuenv apply --hook";
constexpr std::string_view csh_alias = "alias deactivate '";

std::string marked(const std::string& line) { return line + std::string(mark); }

// The prefix's script may be gone, and then the environment's own activation must still work.
std::string source_line(Shell shell, const std::string& prefix, std::string_view then = "") {
  if (shell == Shell::posix) {
    return marked(
        fmt::format("if [ -f {0} ]; then . {0}{1}; fi", posix_quoted(prefix + "/activate"), then));
  }
  if (shell == Shell::fish) {
    return marked(fmt::format("if test -f {0}; source {0}{1}; end",
                              fish_quoted(prefix + "/activate.fish"), then));
  }
  const std::string script = then.empty() ? "/activate.csh" : "/gpu/deactivate.csh";
  return marked(fmt::format("if (-f {0}) source {0}", csh_quoted(prefix + script)));
}

bool defines_deactivate(std::string_view line, Shell shell) {
  if (shell == Shell::csh) return line.starts_with(csh_alias);
  if (shell == Shell::fish) return line.starts_with("function deactivate");
  return replace_all(line, " ", "") == "deactivate(){";
}

// What goes behind that line, so that `deactivate` undoes gpuenv's edits before its own.
Strings undo_lines(const std::string& definition, Shell shell, const std::string& prefix) {
  if (shell == Shell::posix)
    return {marked("    if command -v gpuenv_deactivate >/dev/null; then gpuenv_deactivate; fi")};
  if (shell == Shell::fish)
    return {marked("    if functions -q gpuenv_deactivate; gpuenv_deactivate; end")};
  return {marked("set gpuenv_hook = " + csh_quoted(prefix + "/gpu/deactivate.csh")),
          marked(fmt::format("{}if (-f $gpuenv_hook:q) source $gpuenv_hook:q; {}", csh_alias,
                             definition.substr(csh_alias.size())))};
}

}  // namespace

std::optional<std::string> with_hook(const std::string& script, Shell shell,
                                     const std::string& prefix) {
  Strings lines = split(without_hook(script), '\n');
  const auto definition = std::ranges::find_if(
      lines, [&](const std::string& line) { return defines_deactivate(line, shell); });
  if (definition == lines.end()) return std::nullopt;
  const Strings undo = undo_lines(*definition, shell, prefix);
  lines.insert(definition + 1, undo.begin(), undo.end());
  if (!lines.back().empty()) lines.emplace_back();
  lines.insert(lines.end() - 1, source_line(shell, prefix));
  return join(lines, "\n");
}

std::string without_hook(const std::string& script) {
  Strings lines = split(script, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.ends_with(mark); });
  return join(lines, "\n");
}

std::string conda_activation(Shell shell, const std::string& prefix) {
  return source_line(shell, prefix) + "\n";
}

// A shell may have inherited the environment but not the function, so the script is read again.
std::string conda_deactivation(Shell shell, const std::string& prefix) {
  return source_line(shell, prefix, "; gpuenv_deactivate") + "\n";
}

}  // namespace gpuenv
