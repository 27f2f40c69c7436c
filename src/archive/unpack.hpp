#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "model/manifest.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// Every unpacked file gets this modification time, so a later edit shows without reading it.
constexpr time_t unpacked_time = 1'700'000'000;

struct PartTarget {
  const Part* part;
  fs::path folder;
};

// Where a placement sends a member, if it takes it.
std::optional<std::string> placed_path(const Placement& placement, const std::string& member);

// Writes each part's files into its folder, read-only and flushed, and nothing else. Only regular
// files are made, so no write can pass through a link. Throws if a placement finds no member.
void unpack(const fs::path& file, const std::string& name, const std::vector<PartTarget>& targets,
            const std::function<void(std::uint64_t)>& on_bytes);

}  // namespace gpuenv
