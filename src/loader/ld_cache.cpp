#include "loader/ld_cache.hpp"

#include <cstdint>

#include "loader/bytes.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view old_magic = "ld.so-1.7.0";
constexpr std::string_view new_magic = "glibc-ld.so.cache1.1";
constexpr std::uint32_t x86_64_flags = 0x0303;
constexpr std::uint32_t aarch64_flags = 0x0a03;

// Both formats' entries start with flags, then the offsets of the name and of the path.
struct Table {
  size_t count;
  size_t first;
  size_t stride;
  size_t strings;  // Where offsets count from.
};

constexpr auto word_at = bytes::read<std::uint32_t>;

Table find_table(std::string_view file) {
  Table old{};
  if (file.starts_with(old_magic)) {
    const size_t count = word_at(file, 12);
    old = {count, 16, 12, 16 + count * 12};
  }
  const size_t start = (old.strings + 7) / 8 * 8;
  if (start > file.size() || !file.substr(start).starts_with(new_magic)) return old;
  return {word_at(file, start + new_magic.size()), start + 48, 24, start};
}

}  // namespace

std::vector<CacheEntry> parse_ld_cache(std::string_view file) {
  const Table table = find_table(file);
  std::vector<CacheEntry> entries;
  for (size_t i = 0, at = table.first; i < table.count && at + table.stride <= file.size();
       ++i, at += table.stride) {
    const std::uint32_t flags = word_at(file, at);
    const CacheEntry entry{
        bytes::text(file, table.strings + word_at(file, at + 4)),
        bytes::text(file, table.strings + word_at(file, at + 8)), flags == aarch64_flags,
        table.stride > 12 && (word_at(file, at + 16) | word_at(file, at + 20)) != 0};
    if ((flags == x86_64_flags || flags == aarch64_flags) && !entry.path.empty()) {
      entries.push_back(entry);
    }
  }
  return entries;
}

}  // namespace gpuenv
