#pragma once

// What makes a venv's or a conda environment's own activation run gpuenv's. Every line carries a
// mark, by which it is found again.

#include <optional>
#include <string>

namespace gpuenv {

enum class Shell { posix, fish, csh };

// A venv's activation script with the hook in it. Nothing if the script is of no known form.
std::optional<std::string> with_hook(const std::string& script, Shell shell,
                                     const std::string& prefix);
std::string without_hook(const std::string& script);

// Scripts for conda's activate.d and deactivate.d.
std::string conda_activation(Shell shell, const std::string& prefix);
std::string conda_deactivation(Shell shell, const std::string& prefix);

}  // namespace gpuenv
