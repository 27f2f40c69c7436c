#include "archive/zip.hpp"

#include <algorithm>
#include <string_view>

namespace gpuenv {
namespace {

constexpr size_t header_size = 30;
constexpr std::uint64_t see_zip64 = 0xFFFFFFFF;

std::uint64_t number_at(std::string_view bytes, size_t offset, size_t width) {
  std::uint64_t value = 0;
  for (size_t i = std::min(offset + width, bytes.size()); i > offset; --i)
    value = value << 8U | static_cast<unsigned char>(bytes[i - 1]);
  return value;
}

std::string bytes_at(const Input& input, std::uint64_t offset, size_t count) {
  if (offset + count > input.size) return "";
  std::string bytes(count, '\0');
  input.read(offset, bytes);
  return bytes;
}

}  // namespace

std::optional<ZipEntry> zip_entry_at(const Input& input, std::uint64_t offset) {
  const std::string header = bytes_at(input, offset, header_size);
  const std::uint64_t method = number_at(header, 8, 2);
  const bool encrypted_or_unsized = (number_at(header, 6, 2) & 9U) != 0;
  if (!header.starts_with("PK\3\4") || encrypted_or_unsized || (method != 0 && method != 8))
    return std::nullopt;
  const size_t name_size = number_at(header, 26, 2);
  const std::string rest =
      bytes_at(input, offset + header_size, name_size + number_at(header, 28, 2));
  if (rest.empty()) return std::nullopt;
  ZipEntry entry{rest.substr(0, name_size), method == 8, offset + header_size + rest.size(),
                 number_at(header, 18, 4), number_at(header, 22, 4)};
  for (size_t at = name_size; at + 4 <= rest.size(); at += 4 + number_at(rest, at + 2, 2)) {
    if (number_at(rest, at, 2) != 1 || number_at(rest, at + 2, 2) < 16) continue;
    if (entry.size == see_zip64) entry.size = number_at(rest, at + 4, 8);
    if (entry.packed_size == see_zip64) entry.packed_size = number_at(rest, at + 12, 8);
  }
  if (entry.packed_size > input.size - entry.offset) return std::nullopt;
  return entry;
}

}  // namespace gpuenv
