#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct ElfFacts {
  std::string arch;  // As uname spells it; empty for a CPU that gpuenv does not know.
  std::string soname;
  Strings needed;
};

// Reads a file as the dynamic loader does, by its program headers. Nothing if it is no sound 64-bit
// ELF.
std::optional<ElfFacts> read_elf(const fs::path& path);

// Overwrites DT_RPATH in place. False if the file has none, or a shorter one.
bool overwrite_rpath(const fs::path& path, const std::string& rpath);

}  // namespace gpuenv
