#pragma once

// Where the user's own package clients download from, read as each client reads it. What a client
// would obey and gpuenv cannot is said through `settings.notify`.

#include "fetch/location.hpp"

namespace gpuenv {

// conda-forge as conda and mamba find it, else as an installed one reports by default. The last
// place's address is empty if neither answers.
std::vector<Place> conda_places(const FetchSettings& settings);

// Where a setting stands, the least binding first.
enum class Scope { none, system, user, project, variable };

// What pip's or uv's settings say of wheels.
struct WheelSettings {
  std::vector<Place> indexes;  // In the order to ask them. The default index is not among them.
  std::vector<Place> links;
  bool replaces_default = false;
  std::string no_index_rule;  // The setting that turns all indexes off, if there is one.
  Scope scope = Scope::none;  // Of the most binding setting about indexes.
  Place common;               // What all of its places share. It has no address.
};

WheelSettings pip_settings(const FetchSettings& settings);
WheelSettings uv_settings(const FetchSettings& settings);

// The index that an installed pip reports. The address is empty if none answers.
Place pip_default(Environment environment);

}  // namespace gpuenv
