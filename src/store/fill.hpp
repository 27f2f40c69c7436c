#pragma once

// Brings a lock's archives into the store.

#include <functional>
#include <vector>

#include "fetch/location.hpp"
#include "model/lock.hpp"
#include "store/store.hpp"

namespace gpuenv {

// An archive of which the store lacks some part.
struct Transfer {
  const Archive* archive;
  Location location;
  std::uint64_t unpacked_bytes;
  std::string wrong_copy;  // In a mirror folder: the identity of a file that has been found wrong.
};

// Throws if the disk has less room. `remedy` is the setting that names the place.
void require_space(const fs::path& place, std::uint64_t bytes, const std::string& remedy);

std::vector<Transfer> transfers_of(const std::vector<const Archive*>& archives,
                                   const FetchSettings& settings);
// Those that the store needs, the costliest first. Locations are settled only for sources that are
// needed. Contacts nothing.
std::vector<Transfer> transfers_for(const Lock& lock, const Store& store,
                                    const FetchSettings& settings);

// Throws if the store's disk, or the prefix's, is too small for what is to come.
void check_space(const std::vector<Transfer>& transfers, const Lock& lock, const Store& store,
                 const fs::path& prefix, unsigned jobs);

struct Progress {
  // Unpacking goes on during the first phase too; the second is what is left when all has arrived.
  enum class Phase { fetching, unpacking, done };
  const Transfer* transfer;
  Phase phase;
  std::uint64_t bytes;  // Of the archive's file, within this phase.
};

// Reports a transfer's progress if that is `wanted`, and throws once another transfer has failed.
using Tell = std::function<void(bool wanted, Progress::Phase phase, std::uint64_t bytes)>;
using TransferWork =
    std::function<void(const Transfer&, const std::vector<Location>& places, const Tell&)>;

// Runs the transfers side by side, calling `report` from their threads. The first failure stops
// the others.
void run_transfers(const std::vector<Transfer>& transfers, const FetchSettings& settings,
                   size_t at_once, const std::function<void(const Progress&)>& report,
                   const TransferWork& work);

void fill(const Store& store, const std::vector<Transfer>& transfers, const FetchSettings& settings,
          const std::function<void(const Progress&)>& report);

}  // namespace gpuenv
