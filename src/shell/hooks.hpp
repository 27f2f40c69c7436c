#pragma once

// What makes a venv's or a conda environment's own activation run gpuenv's. Every line carries a
// mark and a checksum, by which it is found again. A line that was edited is the user's from then
// on, and is neither replaced nor removed.

#include <optional>
#include <string>

namespace gpuenv {

enum class Shell { posix, fish, csh };
enum class CondaEvent { activate, deactivate };

// A venv's activation script with the hook in it. Nothing if the script is of no known form.
std::optional<std::string> with_hook(const std::string& script, Shell shell,
                                     const std::string& prefix);
// The same for a script in conda's activate.d or deactivate.d, which may be empty.
std::string with_conda_hook(const std::string& script, Shell shell, CondaEvent event,
                            const std::string& prefix);
std::string without_hook(const std::string& script);

}  // namespace gpuenv
