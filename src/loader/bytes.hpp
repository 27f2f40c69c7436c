#pragma once

// Reads from untrusted bytes. What lies outside them reads as zero, or as empty.

#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpuenv::bytes {

inline bool holds(std::string_view data, std::uint64_t offset, std::uint64_t size) {
  return offset <= data.size() && size <= data.size() - offset;
}

template <typename Value>
Value read(std::string_view data, std::uint64_t offset) {
  Value value{};
  if (holds(data, offset, sizeof value))
    std::memcpy(static_cast<void*>(&value), data.data() + offset, sizeof value);
  return value;
}

inline std::string_view slice(std::string_view data, std::uint64_t offset,
                              std::uint64_t size = std::string_view::npos) {
  return offset > data.size() ? std::string_view() : data.substr(offset, size);
}

// Up to the next zero byte.
inline std::string_view text(std::string_view data, std::uint64_t offset) {
  const std::string_view rest = slice(data, offset);
  return rest.substr(0, rest.find('\0'));
}

// The bytes from the first `piece` on; empty if there is none. Fast on large files.
inline std::string_view from(std::string_view data, std::string_view piece) {
  if (data.empty()) return {};
  const void* found = ::memmem(data.data(), data.size(), piece.data(), piece.size());
  if (found == nullptr) return {};
  return data.substr(static_cast<size_t>(static_cast<const char*>(found) - data.data()));
}

}  // namespace gpuenv::bytes
