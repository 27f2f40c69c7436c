#pragma once

// The syntax of pip's requirements files: comments, continued lines, options and includes. It knows
// nothing of the catalog.

#include <functional>

#include "base/dependency.hpp"

namespace gpuenv {

using ReadFile = std::function<std::string(const std::string& path)>;

struct PipLine {
  std::string text;         // A dependency or a location, without its options.
  std::string place;        // "requirements.txt:3"
  bool constraint = false;  // It is from a file of -c.
  bool has_index = false;   // An index option follows it on its line, where pip ignores that.
};

// An address of --index-url, --extra-index-url or --find-links. It may hold a password.
struct PipIndex {
  std::string url;
  std::string place;
};

struct PipFiles {
  std::vector<PipLine> lines;
  std::vector<PipIndex> indexes;  // Those that pip would look in, besides its default one.
  bool has_default_index = true;
  Strings unread;  // The places of lines with an option that pip does not have.
};

// Reads the files and all that they include, each once. docs/limits.md has the limits.
PipFiles read_pip_files(const Strings& paths, const ReadFile& read);

}  // namespace gpuenv
