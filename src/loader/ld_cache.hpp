#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuenv {

struct CacheEntry {
  std::string_view name;
  std::string_view path;
  bool aarch64 = false;
  bool hwcaps = false;  // It serves only CPUs that support the subfolder that it lies in.
};

// The 64-bit entries of an ld.so.cache, in its order, as views into `file`. A damaged cache gives
// those that can be read.
std::vector<CacheEntry> parse_ld_cache(std::string_view file);

}  // namespace gpuenv
