#pragma once

// Reads from an untrusted file that need not be in memory. What lies outside it reads as zero, or
// as empty.

#include <cstdint>
#include <string>
#include <string_view>

#include "loader/bytes.hpp"
#include "sys/input.hpp"

namespace gpuenv {

// A run of a file's bytes.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  // `start` counts from this extent's own start, here and below.
  [[nodiscard]] bool holds(std::uint64_t start, std::uint64_t length) const {
    return start <= size && length <= size - start;
  }
  [[nodiscard]] Extent from(std::uint64_t start) const {
    return start < size ? Extent{offset + start, size - start} : Extent{offset + size, 0};
  }
  [[nodiscard]] Extent first(std::uint64_t length) const {
    return {offset, length < size ? length : size};
  }
};

// The bytes must outlive it.
Input input_of(std::string_view bytes);

std::string copy_of(const Input& file, Extent extent);

template <typename Value>
Value read_value(const Input& file, std::uint64_t offset) {
  return bytes::read<Value>(copy_of(file, {offset, sizeof(Value)}), 0);
}

// The rest of `extent` from the first `piece` on; empty if there is none.
Extent find_in(const Input& file, Extent extent, std::string_view piece);

}  // namespace gpuenv
