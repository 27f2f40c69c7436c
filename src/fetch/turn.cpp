#include "fetch/turn.hpp"

#include <limits>

namespace gpuenv {
namespace {

// Later visits are seen through, or two bad places could pass a download back and forth for ever.
constexpr int last_yielding_visit = 3;

double hoped_rate(const Standing& standing) {
  return standing.rate.value_or(std::numeric_limits<double>::infinity());
}

}  // namespace

Standing Standings::of(const std::string& address) const {
  const std::lock_guard lock(mutex_);
  const auto found = standings_.find(address);
  return found == standings_.end() ? Standing() : found->second;
}

void Standings::set(const std::string& address, const Standing& standing) {
  const std::lock_guard lock(mutex_);
  standings_[address] = standing;
}

size_t Standings::best_of(const Strings& addresses, Instant now) const {
  const auto best = std::ranges::min_element(addresses, {}, [&](const std::string& address) {
    const Standing standing = of(address);
    return std::pair(std::max(standing.ready, now), -hoped_rate(standing));
  });
  return static_cast<size_t>(best - addresses.begin());
}

bool Turn::yields_at_rate(double rate, Instant now) const {
  if (visit > last_yielding_visit || rate >= crawling_rate) return false;
  return std::ranges::any_of(rivals, [&](const std::string& rival) {
    const Standing standing = standings.of(rival);
    return standing.ready <= now && hoped_rate(standing) > 2 * rate;
  });
}

bool Turn::yields_to_pause(std::chrono::seconds pause, Instant now) const {
  if (visit > last_yielding_visit || pause <= short_pause) return false;
  return std::ranges::any_of(
      rivals, [&](const std::string& rival) { return standings.of(rival).ready < now + pause; });
}

}  // namespace gpuenv
