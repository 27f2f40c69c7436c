#pragma once

#include <string>

#include "model/catalog.hpp"

namespace gpuenv {

// kernel.cu, kernel.ptx and framework_check.py, as built into the binary.
std::vector<DataFile> selftest_sources();

inline std::string source_text(const std::string& name) {
  const std::vector<DataFile> files = selftest_sources();
  return std::string(std::ranges::find(files, "src/selftest/" + name, &DataFile::origin)->text);
}

}  // namespace gpuenv
