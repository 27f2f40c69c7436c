#pragma once

// Where the user's own package clients download from: their settings, else what an installed
// client reports as its default. The address is empty if neither answers.

#include "fetch/location.hpp"

namespace gpuenv {

Location conda_location(const Environment& environment);
Location pip_location(const Environment& environment);

}  // namespace gpuenv
