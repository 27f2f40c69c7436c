#pragma once

// The places that may hold one archive, and the order in which they are tried.

#include "base/error.hpp"
#include "fetch/location.hpp"
#include "fetch/turn.hpp"
#include "model/manifest.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// Where an archive lies under a place's address, unless a page has to be asked.
std::string path_at(const Place& place, const Archive& archive);
fs::path local_file(const Place& place, const Archive& archive);

// Without the indexes that are for other packages, or the local find-links that lack the archive
// if any other place is left.
Location location_for(const Archive& archive, const Location& location);

// The places that are worth trying. Throws if the archive plainly cannot be had: local folders lack
// it, or the rest are remote and the network is forbidden. It contacts nothing.
std::vector<Location> places_to_try(const Archive& archive, const Location& location, bool offline);

// Calls `attempt` with one place after another, until one neither lacks the archive nor has other
// bytes. A place that gave way is returned to if the others do no better. `partial` is kept for a
// later run if its bytes may be right, and is otherwise deleted.
void try_in_turn(const Archive& archive, std::vector<Location> places, const fs::path& partial,
                 Standings& standings, const Notify& notify,
                 const std::function<void(const Place&, const Turn&)>& attempt);

}  // namespace gpuenv
