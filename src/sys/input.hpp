#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace gpuenv {

// Bytes of a known length that may still be arriving.
struct Input {
  std::uint64_t size = 0;
  // Fills the buffer, which must end within `size`, and waits for the bytes if need be. It may be
  // called from several threads, and throws if they will never come.
  std::function<void(std::uint64_t offset, std::span<char> buffer)> read;

  [[nodiscard]] Input slice(std::uint64_t start, std::uint64_t length) const {
    return {length, [this, start](std::uint64_t offset, std::span<char> buffer) {
              read(start + offset, buffer);
            }};
  }
};

}  // namespace gpuenv
