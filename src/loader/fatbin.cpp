// NVIDIA does not publish this format. The fields are as nvcc 11.8 to 13.2 write them.

#include <elf.h>

#include <cstdio>

#include "loader/decompress.hpp"
#include "loader/gpu_code.hpp"

namespace gpuenv {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA\x01\x00\x10\x00"sv;
constexpr unsigned most_fatbin_entries = 1'000'000;
// How many cubins are opened to learn their compiler, and how far.
constexpr unsigned most_probes = 4;
constexpr size_t probe_size = size_t{2} << 20U;

constexpr std::uint16_t ptx_kind = 1;
constexpr std::uint16_t native_kind = 2;
constexpr std::uint64_t lz4_flag = 0x2000;
constexpr std::uint64_t zstd_flag = 0x8000;
constexpr std::uint64_t one_gpu_flag = 0x100000;
constexpr std::uint64_t one_family_flag = 0x200000;

struct Entry {
  std::uint16_t kind;
  std::uint16_t format;
  std::uint32_t header_size;
  std::uint64_t payload_size;
  std::uint32_t packed_size;  // The payload without its padding, if it is compressed.
  std::uint32_t unused;
  std::uint16_t isa_minor;
  std::uint16_t isa_major;
  std::uint32_t target;
  std::uint64_t name;
  std::uint64_t flags;
};

std::string start_of(const Input& file, const Entry& entry, Extent payload, size_t size) {
  if ((entry.flags & (lz4_flag | zstd_flag)) == 0) return copy_of(file, payload.first(size));
  return decompress_start((entry.flags & zstd_flag) != 0 ? Codec::zstd : Codec::lz4_block,
                          copy_of(file, payload.first(entry.packed_size).first(probe_size)), size);
}

// Older cubins have the release as their ELF version, and newer ones in a note.
unsigned compiler_of(const Input& file, const Entry& entry, Extent payload) {
  const std::string cubin = start_of(file, entry, payload, probe_size);
  if (!cubin.starts_with(ELFMAG)) return 0;
  const Elf64_Word version = bytes::read<Elf64_Ehdr>(cubin, 0).e_version;
  if (version >= 50 && version < 200) return version / 10 * 100 + version % 10;
  const std::string note(bytes::from(cubin, "Cuda compilation tools, release ").substr(0, 40));
  unsigned major = 0;
  unsigned minor = 0;
  // NOLINTNEXTLINE(cert-err34-c): two digits cannot overflow.
  const int fields = std::sscanf(note.c_str(), "%*[^0-9]%2u.%2u", &major, &minor);
  return fields == 2 && major < 100 && minor < 100 ? major * 100 + minor : 0;
}

class Reader {
 public:
  Reader(const Input& file, GpuCode& code) : file_(file), code_(code) {}

  // False if the entries do not add up.
  bool read(Extent entries) {
    if (++entries_ > most_fatbin_entries) return false;
    Fatbin fatbin;
    while (entries.size >= sizeof(Entry)) {
      const auto entry = read_value<Entry>(file_, entries.offset);
      if (++entries_ > most_fatbin_entries || entry.header_size < sizeof entry ||
          !entries.holds(entry.header_size, entry.payload_size))
        return false;
      entries = entries.from(entry.header_size);
      if (entry.target >= 10 && entry.target < 1000)
        add(entry, entries.first(entry.payload_size), fatbin);
      entries = entries.from(entry.payload_size);
    }
    if (!fatbin.native.empty() || !fatbin.ptx.empty()) code_.fatbins.insert(std::move(fatbin));
    return true;
  }

 private:
  void add(const Entry& entry, Extent payload, Fatbin& fatbin) {
    code_.size += payload.size;
    if (entry.kind == ptx_kind) {
      fatbin.ptx[entry.target] = entry.isa_major * 100U + entry.isa_minor;
      if ((entry.flags & (one_gpu_flag | one_family_flag)) == 0) ++code_.ptx_entries[entry.target];
    } else if (entry.kind == native_kind) {
      fatbin.native.insert(entry.target);
      ++code_.native_entries[entry.target];
      if (code_.compiler == 0 && probes_++ < most_probes)
        code_.compiler = compiler_of(file_, entry, payload);
    }
  }

  const Input& file_;
  GpuCode& code_;
  unsigned entries_ = 0;
  unsigned probes_ = 0;
};

}  // namespace

void read_fatbins(const Input& file, Extent section, GpuCode& code) {
  Reader reader(file, code);
  while ((section = find_in(file, section, fatbin_magic)).size > 0) {
    const auto size = read_value<std::uint64_t>(file, section.offset + 8);
    if (!section.holds(16, size) || !reader.read(section.from(16).first(size))) {
      code.damaged = true;
      return;
    }
    section = section.from(16 + size);
  }
}

}  // namespace gpuenv
