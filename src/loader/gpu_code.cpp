#include "loader/gpu_code.hpp"

#include <algorithm>

#include "loader/bytes.hpp"
#include "loader/image.hpp"

namespace gpuenv {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA\x01\x00\x10\x00"sv;
constexpr std::string_view bundle_magic = "__CLANG_OFFLOAD_BUNDLE__";

struct FatbinEntry {
  std::uint16_t kind;  // 1 is PTX, 2 is native code.
  std::uint16_t format;
  std::uint32_t header_size;
  std::uint64_t payload_size;
  std::uint64_t unused;
  std::uint16_t isa_minor;
  std::uint16_t isa_major;
  std::uint32_t target;
};

// False if the entries do not add up.
bool read_entries(std::string_view entries, Fatbin& fatbin) {
  while (entries.size() >= sizeof(FatbinEntry)) {
    const auto entry = bytes::read<FatbinEntry>(entries, 0);
    if (entry.header_size < sizeof entry ||
        !bytes::holds(entries, entry.header_size, entry.payload_size))
      return false;
    if (entry.target >= 10 && entry.target < 1000) {
      if (entry.kind == 1) fatbin.ptx[entry.target] = entry.isa_major * 100U + entry.isa_minor;
      if (entry.kind == 2) fatbin.native.insert(entry.target);
    }
    entries.remove_prefix(entry.header_size + entry.payload_size);
  }
  return true;
}

}  // namespace

void read_fatbins(std::string_view section, GpuCode& code) {
  while (!(section = bytes::from(section, fatbin_magic)).empty()) {
    const auto size = bytes::read<std::uint64_t>(section, 8);
    Fatbin fatbin;
    if (!bytes::holds(section, 16, size) || !read_entries(section.substr(16, size), fatbin)) {
      code.damaged = true;
      return;
    }
    if (!fatbin.native.empty() || !fatbin.ptx.empty()) code.fatbins.insert(std::move(fatbin));
    section.remove_prefix(16 + size);
  }
}

void read_offload_bundles(std::string_view section, GpuCode& code) {
  if (section.starts_with("CCOB")) return;
  while (!(section = bytes::from(section, bundle_magic)).empty()) {
    const auto count = bytes::read<std::uint64_t>(section, bundle_magic.size());
    std::uint64_t at = bundle_magic.size() + 8;
    std::uint64_t end = 0;
    for (std::uint64_t i = 0; i < count; ++i) {
      const auto offset = bytes::read<std::uint64_t>(section, at);
      const auto size = bytes::read<std::uint64_t>(section, at + 8);
      const auto length = bytes::read<std::uint64_t>(section, at + 16);
      if (!bytes::holds(section, at + 24, length) || !bytes::holds(section, offset, size)) {
        code.damaged = true;
        return;
      }
      // "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-"
      const std::string_view target = bytes::from(section.substr(at + 24, length), "gfx");
      if (!target.empty()) code.gfx.emplace(target.substr(0, target.find_first_of(":+")));
      at += 24 + length;
      end = std::max(end, offset + size);
    }
    section = bytes::slice(section, std::max(at, end));
  }
}

GpuCode read_gpu_code(std::string_view file) {
  GpuCode code;
  read_fatbins(section_of(file, ".nv_fatbin"), code);
  read_offload_bundles(section_of(file, ".hip_fatbin"), code);
  return code;
}

}  // namespace gpuenv
