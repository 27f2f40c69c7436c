#pragma once

// Runs gpuenv itself on every node of a Slurm partition.

#include <functional>
#include <optional>

#include "base/environment.hpp"
#include "model/json.hpp"

namespace gpuenv {

struct NodeAnswer {
  std::string node;
  std::optional<JsonIn> report;  // What gpuenv printed there.
  std::string silence;           // Why there is none.
};

struct SlurmJob {
  std::string partition;
  Strings arguments;  // Of gpuenv. They must make it print JSON.
  // If set, a job with no GPU goes first, since it waits for none and takes none from users. Its
  // report is kept if this accepts it.
  std::function<bool(const JsonIn&)> enough_without_gpu;
  unsigned seconds = 0;  // For each node, unless GPUENV_SLURM_TIMEOUT is set.
};

// Each node gets a job of its own, so one that is down, busy or slow holds up no other. A job may
// wait for half of its time. `tell` hears of the progress, from any thread. Throws if Slurm itself
// does not answer.
std::vector<NodeAnswer> ask_nodes(const SlurmJob& job, const Environment& environment,
                                  const std::function<void(const std::string&)>& tell);

}  // namespace gpuenv
