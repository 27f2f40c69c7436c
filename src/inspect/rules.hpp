#pragma once

// What files do not say about themselves: compat/inspect/, as values. docs/inspect.md describes it.

#include <map>

#include "model/catalog.hpp"

namespace gpuenv {

// Library names are given by their start, which also finds a copy with a hash in its name.
struct VendorRule {
  std::string toolkit;
  Strings libraries;
  Strings numbered;  // Those whose soname carries the toolkit's major version.
  std::string runtime;
  Strings drivers;
  Strings folders;  // Globs for paths in a package that hold only the vendor's files.
};

struct FrameworkRule {
  std::string name;
  Strings libraries;
  Strings symbols;         // How its C++ symbols start.
  Strings stable_symbols;  // How those of its stable C interface start.
};

// A package that records in a Python file what it was built with.
struct PackageRule {
  std::string record;
  std::map<std::string, std::string> keys;  // From a family to the file's variable.
  Strings sonames;                          // Opened at run time; {FAMILY} is that one's major.
  Strings also;                             // Components that it opens on demand.
};

// A package with one library for each toolkit release, of which it loads the one for PyTorch's.
struct AlternativeRule {
  std::string start;    // Of the path. The release's digits follow.
  std::string toolkit;  // Empty for one that gpuenv does not serve.
  size_t major_digits = 0;
};

// Distributions that a framework's rows speak for.
struct PartRule {
  Strings distributions;
  std::string framework;
  Strings files;  // Globs. A subject with such a library opens what the framework's rows say.
};

struct InspectRules {
  std::vector<VendorRule> vendors;
  Strings system;      // Libraries that are never followed.
  Strings on_request;  // Components that are not installed just because a library names them.
  std::map<Version, Version> cuda_of_ptx;
  std::vector<FrameworkRule> frameworks;
  std::vector<PackageRule> packages;
  std::vector<AlternativeRule> alternatives;
  std::vector<PartRule> parts;

  // Null if the file is no GPU library of a vendor's.
  [[nodiscard]] const VendorRule* vendor_of(std::string_view file_name) const;
};

std::vector<DataFile> inspect_data();
const InspectRules& inspect_rules();

bool starts_with_any(std::string_view text, const Strings& starts);
bool matches_any_glob(const std::string& text, const Strings& globs);

}  // namespace gpuenv
