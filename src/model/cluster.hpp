#pragma once

// A host file: one machine (kind "host"), or those of a cluster (kind "hosts").

#include "model/machine.hpp"

namespace gpuenv {

struct Unreached {
  std::string name;
  std::string reason;
};

// Machines that differ only in their names.
struct HostGroup {
  Machine machine;
  Strings names;  // Never empty.
};

struct HostFile {
  std::vector<HostGroup> groups;
  std::vector<Unreached> unreached;
};

// A host that has no name is called by `origin`.
HostFile read_hosts(std::string_view text, const std::string& origin);

// The answers of a cluster's nodes, one by one.
struct Cluster {
  std::vector<Machine> machines;
  std::vector<Unreached> unreached;
};

// Machines that differ only in their name are one entry with `names`, so the file stays small.
JsonOut to_json(const Cluster& cluster);

// "gpu[01-02]: the node is down", for each reason.
Strings describe(const std::vector<Unreached>& unreached);

}  // namespace gpuenv
