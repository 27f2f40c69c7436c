#pragma once

#include "inspect/subject.hpp"

namespace gpuenv {

// Reads a wheel, or any zip file, in place. `file_name` names it if its metadata does not. Throws
// `bad_wheel` if it, or an ELF file in it, is damaged.
Subject read_wheel(const Input& zip, const std::string& file_name, unsigned threads);

}  // namespace gpuenv
