// The inverse Burrows-Wheeler transform.
//
// The text is read by following a chain of indexes from `origin`. Every 4096th index, counted from
// there, starts a stretch that ends at the next such index. Stretches are followed eight at a time,
// so that their cache misses overlap, and are then joined in the chain's order.

#include <algorithm>
#include <array>
#include <cstring>

#include "archive/bzip2_block.hpp"

namespace gpuenv {
namespace {

constexpr std::uint32_t spacing = 4096;
constexpr size_t lane_count = 8;

struct Stretch {
  const std::uint8_t* begin;
  const std::uint8_t* end;
  std::uint32_t next;
};

// An element of the chain is the next index above this index's byte.
void link(std::span<const std::uint8_t> sorted, std::uint32_t* chain) {
  std::array<std::array<std::uint32_t, 256>, 4> counts{};  // Four, so that equal bytes do not wait.
  for (size_t i = 0; i < sorted.size(); ++i) ++counts[i % 4][sorted[i]];
  std::array<std::uint32_t, 256> place{};
  for (size_t byte = 1; byte < 256; ++byte) {
    place[byte] = place[byte - 1];
    for (const auto& count : counts) place[byte] += count[byte - 1];
  }
  for (std::uint32_t i = 0; i < sorted.size(); ++i) chain[place[sorted[i]]++] = i << 8U | sorted[i];
}

}  // namespace

void Bzip2BlockDecoder::unsort(size_t length, std::uint32_t origin,
                               std::vector<std::uint8_t>& result) {
  chain_.resize(std::max(chain_.size(), length));
  // Stretches do not overlap, so no lane writes more than `length`. The odd stride keeps the lanes
  // in different cache sets.
  const size_t stride = length + 320;
  stretches_.resize(std::max(stretches_.size(), lane_count * stride));
  link({sorted_.data(), length}, chain_.data());

  const std::uint32_t* const chain = chain_.data();
  const std::uint32_t phase = origin % spacing;
  std::vector<Stretch> stretches((length - phase + spacing - 1) / spacing);
  std::array<std::uint32_t, lane_count> at{};
  std::array<std::uint8_t*, lane_count> out{};
  std::array<Stretch*, lane_count> current{};
  std::uint32_t started = 0;
  const auto start = [&](size_t lane) {
    current[lane] = &stretches[started];
    current[lane]->begin = out[lane];
    at[lane] = started++ * spacing + phase;
  };
  size_t lanes = std::min(lane_count, stretches.size());
  for (size_t lane = 0; lane < lanes; ++lane) {
    out[lane] = &stretches_[lane * stride];
    start(lane);
  }
  while (lanes > 0) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      const std::uint32_t element = chain[at[lane]];
      const std::uint32_t next = at[lane] = element >> 8U;
      *out[lane]++ = static_cast<std::uint8_t>(element);
      if (next % spacing != phase) [[likely]]
        continue;
      current[lane]->end = out[lane];
      current[lane]->next = next / spacing;
      if (started < stretches.size()) {
        start(lane);
      } else {
        --lanes;
        at[lane] = at[lanes];
        out[lane] = out[lanes];
        current[lane] = current[lanes];
      }
    }
  }

  // A text that repeats itself has a shorter chain, which is then gone round again.
  result.reserve(length);
  for (const Stretch* stretch = &stretches[origin / spacing]; result.size() < length;
       stretch = &stretches[stretch->next]) {
    result.insert(result.end(), stretch->begin,
                  std::min(stretch->end, stretch->begin + (length - result.size())));
  }
}

}  // namespace gpuenv
