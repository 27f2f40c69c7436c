#include <elf.h>

#include <algorithm>

#include "loader/bytes.hpp"
#include "loader/image.hpp"

namespace gpuenv {
namespace {

constexpr unsigned hidden_bit = 0x8000;
// Hash chains hold a few symbols each; a damaged one may never end.
constexpr unsigned longest_chain = 4096;

std::uint32_t word(std::string_view table, std::uint64_t index) {
  return bytes::read<std::uint32_t>(table, index * 4);
}

Elf64_Sym symbol_at(const Image& image, std::uint64_t index) {
  return bytes::read<Elf64_Sym>(image.symbols, index * sizeof(Elf64_Sym));
}

unsigned version_at(const Image& image, std::uint64_t index) {
  return bytes::read<Elf64_Versym>(image.symbol_versions, index * sizeof(Elf64_Versym));
}

// glibc's check_match.
bool binds(const Image& image, std::uint64_t index, std::string_view name,
           std::string_view version) {
  const Elf64_Sym symbol = symbol_at(image, index);
  if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
      bytes::text(image.strings, symbol.st_name) != name)
    return false;
  const unsigned number = version_at(image, index) & ~hidden_bit;
  const bool hidden = (version_at(image, index) & hidden_bit) != 0;
  if (version.empty()) return number < 3 || !hidden;
  if (number <= VER_NDX_GLOBAL) return !hidden;
  if (const auto own = image.versions.find(number); own != image.versions.end())
    return own->second == version;
  // A program's copy of a library's variable carries the library's version.
  const auto copied = image.version_needs.find(number);
  return copied != image.version_needs.end() && copied->second.version == version;
}

bool in_gnu_table(const Image& image, std::string_view name, std::string_view version) {
  const std::string_view table = image.gnu_hash;
  std::uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  const std::uint64_t buckets = word(table, 0);
  const std::uint64_t first = word(table, 1);
  const std::uint64_t start = 4 + std::uint64_t{word(table, 2)} * 2;
  if (buckets == 0) return false;
  std::uint64_t index = word(table, start + hash % buckets);
  if (index == 0 || index < first) return false;
  for (unsigned step = 0; step < longest_chain; ++step, ++index) {
    const std::uint32_t entry = word(table, start + buckets + index - first);
    if ((entry | 1U) == (hash | 1U) && binds(image, index, name, version)) return true;
    if ((entry & 1U) != 0 || entry == 0) break;
  }
  return false;
}

bool in_sysv_table(const Image& image, std::string_view name, std::string_view version) {
  const std::string_view table = image.sysv_hash;
  std::uint32_t hash = 0;
  for (const char c : name) {
    hash = (hash << 4U) + static_cast<unsigned char>(c);
    hash = (hash ^ ((hash & 0xf0000000U) >> 24U)) & 0x0fffffffU;
  }
  const std::uint64_t buckets = word(table, 0);
  if (buckets == 0) return false;
  std::uint64_t index = word(table, 2 + hash % buckets);
  for (unsigned step = 0; index != 0 && step < longest_chain; ++step) {
    if (binds(image, index, name, version)) return true;
    index = word(table, 2 + buckets + index);
  }
  return false;
}

}  // namespace

std::vector<Import> imports_of(const Image& image) {
  std::vector<Import> imports;
  std::vector<bool> seen(image.symbols.size() / sizeof(Elf64_Sym));
  for (const std::string_view table : image.relocations) {
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= table.size(); at += sizeof(Elf64_Rela)) {
      const size_t index = ELF64_R_SYM(bytes::read<Elf64_Rela>(table, at).r_info);
      if (index == 0 || index >= seen.size() || seen[index]) continue;
      seen[index] = true;
      const Elf64_Sym symbol = symbol_at(image, index);
      if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL) continue;
      const auto need = image.version_needs.find(version_at(image, index) & ~hidden_bit);
      imports.push_back({bytes::text(image.strings, symbol.st_name),
                         need == image.version_needs.end() ? VersionNeed() : need->second});
    }
  }
  return imports;
}

bool defines(const Image& image, std::string_view name, std::string_view version) {
  return image.gnu_hash.empty() ? in_sysv_table(image, name, version)
                                : in_gnu_table(image, name, version);
}

bool offers_version(const Image& image, std::string_view version) {
  return image.versions.empty() ||
         std::any_of(image.versions.begin(), image.versions.end(),
                     [&](const auto& entry) { return entry.second == version; });
}

}  // namespace gpuenv
