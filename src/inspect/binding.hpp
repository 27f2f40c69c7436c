#pragma once

// Whether an installed extension finds the symbols that it needs in its framework.

#include "inspect/subject.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct MissingSymbols {
  std::string framework;
  std::string library;  // The extension's file.
  Strings symbols;
};

// Goes by the package's largest library that uses a framework's symbols. A missing symbol proves a
// mismatch; none proves no fit. `site` is the folder of the environment's packages.
std::optional<MissingSymbols> missing_symbols(const Subject& package, const fs::path& site);

}  // namespace gpuenv
