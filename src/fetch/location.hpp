#pragma once

// Where a source's archives are downloaded from. docs/sources.md gives the rules.

#include <string>

#include "base/environment.hpp"
#include "base/text.hpp"

namespace gpuenv {

struct Location {
  std::string address;  // A URL or a folder. It may hold credentials: show it through `redact`.
  std::string rule;     // Which setting gave it, for people.
  bool flat = false;    // A mirror: all archives lie side by side under their file names.
  std::string ca_file;  // The client's own settings, where the address is the client's.
  std::string proxy;
  Strings fallbacks;  // Further addresses, to try in turn.
};

// A location with the first address, and the others as its fallbacks.
Location location_of(const Strings& addresses, const std::string& rule);

struct FetchSettings {
  Environment environment;
  Strings mirrors;  // From --mirror.
  bool offline = false;
  unsigned jobs = 1;  // The cores to decode on.
};

// Reads settings and may run a package client to ask for its default, but contacts nothing.
Location locate(const std::string& source, const FetchSettings& settings);

// The variable that sets a source's address: GPUENV_CONDA_FORGE_URL.
std::string source_variable(const std::string& source);

}  // namespace gpuenv
