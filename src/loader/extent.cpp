#include "loader/extent.hpp"

#include <algorithm>

namespace gpuenv {

Input input_of(std::string_view bytes) {
  return {bytes.size(), [bytes](std::uint64_t offset, std::span<char> buffer) {
            bytes.copy(buffer.data(), buffer.size(), offset);
          }};
}

std::string copy_of(const Input& file, Extent extent) {
  std::string copy(Extent{0, file.size}.from(extent.offset).first(extent.size).size, '\0');
  if (!copy.empty()) file.read(extent.offset, copy);
  return copy;
}

Extent find_in(const Input& file, Extent extent, std::string_view piece) {
  // It is nearly always at the start, or behind a little padding.
  for (size_t step = 64;; step = std::min<size_t>(step * 4, size_t{64} << 10U)) {
    const std::string text = copy_of(file, extent.first(step + piece.size()));
    if (text.size() < piece.size()) return {};
    const std::string_view found = bytes::from(text, piece);
    if (!found.empty()) return extent.from(text.size() - found.size());
    extent = extent.from(step);
  }
}

}  // namespace gpuenv
