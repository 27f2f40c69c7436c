#pragma once

// Decodes one bzip2 block, all but its last step, the expansion of runs.
//
// libbz2 spends most of its time waiting for memory, as it follows one chain of indexes through
// 3.6 MB. This follows eight stretches of that chain at once. docs/performance.md has the gain.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace gpuenv {

// No block is longer: 900,000 symbols of 20 bits, and the tables.
constexpr size_t bzip2_max_packed = 2'400'000;
// Zero bytes that must follow the input, so that the bit reader needs no test for its end.
constexpr size_t bzip2_padding = 1024;

struct Bzip2Block {
  std::vector<std::uint8_t> runs;  // Four equal bytes are followed by a count of more.
  std::uint32_t crc = 0;
  std::uint64_t end_bit = 0;  // From the start of the input.
};

class Bzip2BlockDecoder {
 public:
  // `start_bit` is just behind the block's 48-bit marker. Any input is safe. Nothing is returned if
  // it is no block, or if the block does not end before the padding.
  std::optional<Bzip2Block> decode(std::span<const std::uint8_t> padded_input, size_t start_bit);

 private:
  void unsort(size_t length, std::uint32_t origin, std::vector<std::uint8_t>& result);

  std::vector<std::uint8_t> sorted_;
  std::vector<std::uint32_t> chain_;
  std::vector<std::uint8_t> stretches_;
};

}  // namespace gpuenv
