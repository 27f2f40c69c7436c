#pragma once

#include <string>
#include <vector>

#include "model/catalog.hpp"

namespace gpuenv {

// Machines that are alike in all that a plan depends on.
struct Node {
  std::string label;  // "this machine", "gpu-07 (and 40 more)"
  Driver driver;
  bool wsl = false;
  Version glibc;
  std::vector<Gpu> gpus;  // One of each known target.
};

// Every machine that one prefix must serve.
struct Site {
  std::string arch;
  std::vector<Node> nodes;
  std::vector<FoundFile> libraries;  // Those that all the machines have.
  Strings problems;
};

// `machines` is not empty, and their names are what messages will call them.
Site make_site(const std::vector<Machine>& machines);

// Reads the value of --gpu: "sm_70", "7.0", "V100".
Gpu parse_gpu(std::string_view text, const Catalog& catalog);
// Reads the value of --driver.
Version parse_driver(std::string_view text);

}  // namespace gpuenv
