#pragma once

#include <cstdint>
#include <functional>

#include "fetch/location.hpp"
#include "model/manifest.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// Throws if the archive plainly cannot be had: a local folder lacks it, or it is remote and
// `offline` is set. It contacts nothing.
void check_reachable(const Archive& archive, const Location& location, bool offline);

// Returns a file that has the archive's size and SHA-256: the very file in a local folder, or a
// download in `scratch`. `on_bytes` hears how many bytes have been checked.
fs::path fetch_archive(const Archive& archive, const Location& location,
                       const Environment& environment, const fs::path& scratch,
                       const std::function<void(std::uint64_t)>& on_bytes);

}  // namespace gpuenv
