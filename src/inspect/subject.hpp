#pragma once

// What is inspected: a file with what it links, a wheel, a folder, or one installed distribution.

#include <map>
#include <string>
#include <vector>

#include "inspect/library.hpp"

namespace gpuenv {

struct Subject {
  enum class Kind { file, wheel, folder, distribution };
  Kind kind = Kind::file;
  std::string path;
  std::string name;
  std::string version;   // Of a wheel or a distribution.
  Strings requirements;  // Its Requires-Dist lines.
  std::vector<Library> libraries;
  std::vector<Unreadable> unreadable;

  // From the package's own record of its build, and the rule for it.
  std::map<std::string, Version> built;  // By family.
  Strings hidden_sonames;
  Strings hidden_components;

  void add(Reading reading);
  void add_metadata(std::string_view text);
  void add_record(const std::string& record, std::string_view text);
};

// Whether a package's file of this path records its build.
bool is_record(std::string_view path);

// The value of each line "KEY: value" in the head of a METADATA file.
Strings metadata_values(std::string_view text, std::string_view key);

}  // namespace gpuenv
