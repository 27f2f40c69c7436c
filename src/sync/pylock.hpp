#pragma once

// pylock.toml (PEP 751), in which uv gives its answers and takes what it is to install.

#include "sync/uv.hpp"

namespace gpuenv {

// A relative path in the file starts from `base`. A package's folder is made relative to `project`.
std::vector<Resolved> read_answer(const std::string& text, const fs::path& base,
                                  const fs::path& project);
// Each package has only the file that it names.
std::string pylock_text(const std::vector<Resolved>& packages, const fs::path& project);

// A TOML string.
std::string toml_text(const std::string& text);

}  // namespace gpuenv
