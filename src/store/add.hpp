#pragma once

#include <functional>

#include "fetch/location.hpp"
#include "fetch/turn.hpp"
#include "store/store.hpp"

namespace gpuenv {

struct Listener {
  // Both hear bytes of the archive's file, from any thread, and may throw to stop the work.
  std::function<void(std::uint64_t)> on_arrived;
  std::function<void(std::uint64_t)> on_unpacked;
};

// Adds what the store lacks of an archive. It is unpacked into staging as it arrives, and published
// once its hash is right. Each place is tried in turn. If another process is at the same archive,
// this waits and fetches nothing.
void add_archive(const Store& store, const Archive& archive, const std::vector<Location>& places,
                 const FetchSettings& settings, Standings& standings, const Listener& listener);

}  // namespace gpuenv
