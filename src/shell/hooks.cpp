#include "shell/hooks.hpp"

#include <fmt/core.h>

#include <cstdint>

#include "base/text.hpp"
#include "shell/hook_lines.hpp"
#include "shell/scripts.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view mark = "  # gpuenv apply --hook";

// The line, its FNV-1a checksum and the mark.
std::string marked(const std::string& line) {
  std::uint32_t sum = 2166136261U;
  for (const char c : line) sum = (sum ^ static_cast<unsigned char>(c)) * 16777619U;
  return fmt::format("{}  # {:08x}{}", line, sum, mark);
}

Strings marked(Strings lines) {
  for (std::string& line : lines) line = marked(line);
  return lines;
}

bool defines_deactivate(std::string_view line, Shell shell) {
  if (contains(line, mark)) return false;
  if (shell == Shell::csh) return line.starts_with(csh_alias);
  if (shell == Shell::fish) return line.starts_with("function deactivate");
  return replace_all(line, " ", "") == "deactivate(){";
}

// The text of the line's first word in single quotes.
std::string first_quoted(std::string_view line, Shell shell) {
  std::string text;
  bool inside = false;
  for (size_t at = line.find('\''); at < line.size(); ++at) {
    if (line[at] == '\'') {
      inside = !inside;
    } else if (line[at] == '\\' && inside == (shell == Shell::fish) && at + 1 < line.size()) {
      text += line[++at];
    } else if (inside) {
      text += line[at];
    } else {
      break;
    }
  }
  return text;
}

// Lines had no checksum at first. Such a line is unedited if it can be written again, for the
// prefix that it names.
bool is_unsummed_line(const std::string& line, const Strings& script) {
  for (const Shell shell : {Shell::posix, Shell::fish, Shell::csh}) {
    std::string prefix = first_quoted(line, shell);
    const size_t end = prefix.rfind(prefix.ends_with("/deactivate.csh") ? "/gpu/" : "/activate");
    prefix.resize(std::min(end, prefix.size()));
    if (has(unsummed_lines(shell, prefix), line)) return true;
  }
  return std::ranges::any_of(script, [&](const std::string& other) {
    return defines_deactivate(other, Shell::csh) && line == csh_deactivate_alias(other);
  });
}

bool is_hook_line(const std::string& line, const Strings& script) {
  if (!line.ends_with(mark)) return false;
  const std::string text = line.substr(0, line.size() - mark.size());
  return marked(text.substr(0, text.rfind("  # "))) == line || is_unsummed_line(text, script);
}

// A script's lines, parted into gpuenv's and all others.
struct Parted {
  Strings hook;
  Strings others;
  std::optional<size_t> last;  // How many of the others stand before the hook's last line.
};

Parted part(const std::string& script) {
  const Strings lines = split(script, '\n');
  // An edited line may still need the variable, and tcsh stops at one that is not set.
  const bool needed = std::ranges::any_of(lines, [&](const std::string& line) {
    return contains(line, "$gpuenv_hook") && !is_hook_line(line, lines);
  });
  Parted parted;
  bool kept = false;
  for (const std::string& line : lines) {
    const bool keep = needed && !kept && line.starts_with(csh_variable);
    kept = kept || keep;
    if (keep || !is_hook_line(line, lines)) {
      parted.others.push_back(line);
      continue;
    }
    parted.hook.push_back(line);
    if (activates(line)) parted.last = parted.others.size();
  }
  return parted;
}

void insert(Strings& lines, size_t at, const Strings& more) {
  lines.insert(lines.begin() + static_cast<std::ptrdiff_t>(at), more.begin(), more.end());
}

}  // namespace

std::optional<std::string> with_hook(const std::string& script, Shell shell,
                                     const std::string& prefix) {
  auto [old, lines, last] = part(script);
  const auto definition = std::ranges::find_if(
      lines, [&](const std::string& line) { return defines_deactivate(line, shell); });
  if (definition == lines.end()) return std::nullopt;
  const VenvHook hook = venv_hook(shell, prefix, *definition);
  const auto inside = static_cast<size_t>(definition - lines.begin()) + 1;
  // What the user put behind the hook may count on it, so the hook keeps its place.
  const size_t end =
      last && *last >= inside ? *last : lines.size() - (lines.back().empty() ? 1 : 0);
  insert(lines, end, marked(hook.last));
  insert(lines, inside, marked(hook.in_deactivate));
  insert(lines, 0, marked(hook.first));
  const std::string hooked = join(lines, "\n");
  return part(hooked).hook == old ? script : hooked;
}

std::string with_conda_hook(const std::string& script, Shell shell, CondaEvent event,
                            const std::string& prefix) {
  auto [old, lines, last] = part(script);
  if (lines.empty()) lines.emplace_back();
  insert(lines, last.value_or(0), marked(conda_hook(shell, event, prefix)));
  return join(lines, "\n");
}

std::string without_hook(const std::string& script) { return join(part(script).others, "\n"); }

}  // namespace gpuenv
