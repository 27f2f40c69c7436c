#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/manifest.hpp"
#include "sys/files.hpp"
#include "sys/input.hpp"

namespace gpuenv {

// Every unpacked file gets this modification time, so a later edit shows without reading it.
constexpr time_t unpacked_time = 1'700'000'000;

struct PartTarget {
  const Part* part;
  fs::path folder;
};

// Where a placement sends a member, if it takes it.
std::optional<std::string> placed_path(const Placement& placement, const std::string& member);

using Checksums = std::map<fs::path, std::string>;

// Writes each part's files into its folder, read-only and flushed, and nothing else. Only regular
// files are made, so no write can pass through a link. Throws if a placement finds no member.
Checksums unpack(const Input& input, const std::string& name,
                 const std::vector<PartTarget>& targets, unsigned jobs);

}  // namespace gpuenv
