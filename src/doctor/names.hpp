#pragma once

// Names of files, and patterns for them.

#include "base/text.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// A library's name without its folder, hash and version: "libcudnn" for /a/libcudnn-0f1e.so.9.
std::string stem_of(std::string_view path);
std::string file_name(std::string_view path);
// Shell patterns, in which "*" also matches a slash.
bool matches_any(const Strings& patterns, const std::string& text);
// The files that a pattern with "*" in any of its parts names, sorted.
Strings glob_files(const fs::path& folder, const std::string& pattern);

}  // namespace gpuenv
