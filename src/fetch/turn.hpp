#pragma once

// When a download leaves one place for another, and which place is next. It reads no clock.

#include <chrono>
#include <map>
#include <mutex>

#include "base/text.hpp"

namespace gpuenv {

using Instant = std::chrono::steady_clock::time_point;

// In bytes a second. A slower place gives way to one that has not been found slow.
constexpr double crawling_rate = 100'000;
// A longer Retry-After gives way to a place that is ready sooner.
constexpr std::chrono::seconds short_pause{5};
// A longer Retry-After is not waited for.
constexpr std::chrono::seconds longest_pause{300};

// What one run has learnt of a place.
struct Standing {
  std::optional<double> rate;  // Set once it has given way for being slow or for failing.
  Instant ready;               // From its Retry-After.
};

// Shared by a run's downloads, so that each need not find out again. Safe from any thread.
class Standings {
 public:
  [[nodiscard]] Standing of(const std::string& address) const;
  void set(const std::string& address, const Standing& standing);
  // The index of the one that is ready soonest; of those, the fastest; of those, the first.
  [[nodiscard]] size_t best_of(const Strings& addresses, Instant now) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Standing> standings_;
};

// One place's go at one archive.
struct Turn {
  Standings& standings;
  std::string address;
  Strings rivals;  // The other places that may still have the archive.
  int visit = 1;   // Of this place, for this archive.

  // Whether a failure is tried again only once, and then gives way.
  [[nodiscard]] bool is_hasty() const { return !rivals.empty() && visit == 1; }
  [[nodiscard]] bool yields_at_rate(double rate, Instant now) const;
  [[nodiscard]] bool yields_to_pause(std::chrono::seconds pause, Instant now) const;
};

}  // namespace gpuenv
