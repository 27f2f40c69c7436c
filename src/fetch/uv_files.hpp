#pragma once

// The files that uv takes its settings from.

#include "fetch/client_settings.hpp"
#include "model/json.hpp"
#include "sys/files.hpp"

namespace gpuenv {

struct UvFile {
  fs::path path;
  Scope scope;
  JsonIn table;  // All of a uv.toml, or a pyproject.toml's [tool.uv].
};

// The most binding first. As in uv, a broken uv.toml is an error and a broken pyproject.toml a
// warning.
std::vector<UvFile> uv_files(const FetchSettings& settings);

}  // namespace gpuenv
