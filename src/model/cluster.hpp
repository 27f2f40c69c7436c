#pragma once

// A host file: one machine (kind "host"), or those of a cluster (kind "hosts").

#include "model/machine.hpp"

namespace gpuenv {

struct Unreached {
  std::string name;
  std::string reason;
};

struct Cluster {
  std::vector<Machine> machines;
  std::vector<Unreached> unreached;
};

// A host that has no name is called by `origin`.
Cluster read_hosts(std::string_view text, const std::string& origin);
// Machines that differ only in their name are one entry with `names`, so the file stays small.
JsonOut to_json(const Cluster& cluster);

// "gpu[01-02]: the node is down", for each reason.
Strings describe(const std::vector<Unreached>& unreached);

}  // namespace gpuenv
