#pragma once

// Python's simple repository API: PEP 503 (HTML) and PEP 691 (JSON).

#include <optional>
#include <string>

#include "fetch/http.hpp"
#include "model/manifest.hpp"

namespace gpuenv {

// The link to `file` on a project's page, as the page spells it.
std::optional<std::string> find_link(std::string_view page, bool json, const std::string& file);

// Asks an index or a find-links page where a wheel is. `request` gives the place and the settings.
// Throws "not_found" if the page does not list it.
std::string find_wheel(const Archive& wheel, HttpRequest request);

}  // namespace gpuenv
