// The formats are those of llvm-project's clang/docs/ClangOffloadBundler.rst and
// clang/lib/Driver/OffloadBundler.cpp.

#include <algorithm>
#include <array>

#include "loader/decompress.hpp"
#include "loader/gpu_code.hpp"

namespace gpuenv {
namespace {

constexpr std::string_view plain_magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view compressed_magic = "CCOB";
constexpr unsigned most_bundles = 20'000;
constexpr size_t most_targets = 1000;
// Room for the names of 200 targets, and for the largest block of zstd's.
constexpr size_t header_room = size_t{16} << 10U;
constexpr size_t packed_room = size_t{132} << 10U;

// Takes the targets from the start of a bundle of at most `size` bytes. Returns its true size; 0
// if it is damaged.
std::uint64_t read_plain(std::string_view start, std::uint64_t size, GpuCode& code) {
  if (!start.starts_with(plain_magic) || start.size() < plain_magic.size() + 8) return 0;
  const auto count = bytes::read<std::uint64_t>(start, plain_magic.size());
  std::uint64_t at = plain_magic.size() + 8;
  std::uint64_t end = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto entry = bytes::read<Extent>(start, at);
    const auto length = bytes::read<std::uint64_t>(start, at + 16);
    if (!bytes::holds(start, at + 24, length) || !Extent{0, size}.holds(entry.offset, entry.size) ||
        code.gfx.size() > most_targets)
      return 0;
    // "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
    const std::string_view target = bytes::from(start.substr(at + 24, length), "gfx").substr(0, 64);
    if (!target.empty()) code.gfx.emplace(target.substr(0, target.find_first_of(":+")));
    at += 24 + length;
    end = std::max(end, entry.offset + entry.size);
  }
  return std::max(at, end);
}

// The first version does not state its size, so only its header is stepped over.
std::uint64_t read_compressed(const Input& file, Extent rest, GpuCode& code) {
  const std::string header = copy_of(file, rest.first(32));
  const auto version = bytes::read<std::uint16_t>(header, 4);
  const auto method = bytes::read<std::uint16_t>(header, 6);
  if (version < 1 || version > 3 || method > 1) return 0;
  const std::uint64_t header_size = std::array{20U, 24U, 32U}[version - 1U];
  const auto field = [&](size_t index) -> std::uint64_t {
    return version == 3 ? bytes::read<std::uint64_t>(header, 8 + index * 8)
                        : bytes::read<std::uint32_t>(header, 8 + index * 4);
  };
  const std::uint64_t size = version == 1 ? rest.size : field(0);
  if (size < header_size || size > rest.size) return 0;
  const std::string start = decompress_start(
      method == 0 ? Codec::zlib : Codec::zstd,
      copy_of(file, rest.first(size).from(header_size).first(packed_room)), header_room);
  if (read_plain(start, field(version == 1 ? 0 : 1), code) == 0) return 0;
  return version == 1 ? header_size : size;
}

// Bundles of both kinds may follow one another, with padding between them.
Extent next_bundle(const Input& file, Extent rest) {
  constexpr size_t step = 4096;
  for (; rest.size > 0; rest = rest.from(step)) {
    const std::string text = copy_of(file, rest.first(step + plain_magic.size()));
    size_t at = text.find(compressed_magic);
    // The high byte of its version is zero, which tells it from chance.
    while (at != std::string::npos && bytes::read<char>(text, at + 5) != 0)
      at = text.find(compressed_magic, at + 1);
    at = std::min(at, text.find(plain_magic));
    if (at < step) return rest.from(at);
  }
  return {};
}

}  // namespace

void read_offload_bundles(const Input& file, Extent section, GpuCode& code) {
  for (unsigned count = 0; (section = next_bundle(file, section)).size > 0; ++count) {
    const std::string start = copy_of(file, section.first(header_room));
    const std::uint64_t size = start.starts_with(compressed_magic)
                                   ? read_compressed(file, section, code)
                                   : read_plain(start, section.size, code);
    if (size == 0 || count == most_bundles) {
      code.damaged = true;
      return;
    }
    code.size += size;
    section = section.from(size);
  }
}

}  // namespace gpuenv
