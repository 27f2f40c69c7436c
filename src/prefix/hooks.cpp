#include "prefix/hooks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "prefix/activation.hpp"
#include "shell/hooks.hpp"

namespace gpuenv {
namespace {

struct Names {
  Shell shell;
  const char* venv;
  const char* conda_on;
  const char* conda_off;
};

constexpr std::array shells{
    Names{Shell::posix, "bin/activate", "etc/conda/activate.d/gpuenv.sh",
          "etc/conda/deactivate.d/gpuenv.sh"},
    Names{Shell::fish, "bin/activate.fish", "etc/conda/activate.d/gpuenv.fish",
          "etc/conda/deactivate.d/gpuenv.fish"},
    Names{Shell::csh, "bin/activate.csh", "etc/conda/activate.d/gpuenv.csh",
          "etc/conda/deactivate.d/gpuenv.csh"}};

void hook_venv(Rewrites& rewrites, const fs::path& prefix, const Names& names) {
  const fs::path file = prefix / names.venv;
  if (!is_file(file) && names.shell != Shell::posix) return;
  const auto hooked = with_hook(read_file(file), names.shell, prefix);
  if (!hooked) {
    throw failure("cannot_hook",
                  fmt::format("--hook cannot find where {} defines deactivate", file.string()),
                  {"drop --hook; the prefix's own activate script activates both"});
  }
  rewrites[file] = *hooked;
}

// A file that cannot be read must not pass for an empty one, and be replaced.
std::string text_of(const fs::path& file) { return name_taken(file) ? read_file(file) : ""; }

Rewrites only_changes(Rewrites rewrites) {
  std::erase_if(rewrites, [](const auto& entry) {
    return try_read_file(entry.first).value_or("") == entry.second;
  });
  return rewrites;
}

}  // namespace

Rewrites rewrites_to_hook(const fs::path& prefix) {
  if (!is_python_environment(prefix)) {
    throw bad_input(
        "not_an_environment",
        fmt::format("--hook needs a venv or a conda environment, and {} is neither",
                    prefix.string()),
        {"name such an environment with --prefix, or have one made with --install-framework"});
  }
  Rewrites rewrites;
  for (const Names& names : shells) {
    const fs::path on = prefix / names.conda_on;
    const fs::path off = prefix / names.conda_off;
    if (is_file(prefix / venv_marker)) {
      hook_venv(rewrites, prefix, names);
    } else {
      rewrites[on] = with_conda_hook(text_of(on), names.shell, CondaEvent::activate, prefix);
      rewrites[off] = with_conda_hook(text_of(off), names.shell, CondaEvent::deactivate, prefix);
    }
  }
  return only_changes(rewrites);
}

Rewrites rewrites_to_unhook(const fs::path& prefix) {
  Rewrites rewrites;
  for (const Names& names : shells) {
    for (const char* name : {names.venv, names.conda_on, names.conda_off})
      rewrites[prefix / name] = without_hook(try_read_file(prefix / name).value_or(""));
  }
  return only_changes(rewrites);
}

void carry_out(const Rewrites& rewrites) {
  for (const auto& [file, text] : rewrites) {
    if (!text.empty()) {
      make_folders(file.parent_path());
      replace_file(file, text);
      continue;
    }
    if (::unlink(file.c_str()) != 0) throw os_failure(errno, "delete " + file.string());
    for (fs::path up = file.parent_path(); ::rmdir(up.c_str()) == 0;) up = up.parent_path();
  }
}

}  // namespace gpuenv
