#include "inspect/zip_directory.hpp"

#include <fmt/core.h>

namespace gpuenv {
namespace {

using bytes::read;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr u64 most_members = 100'000;
constexpr u64 most_directory_bytes = u64{32} << 20U;
constexpr u64 most_unpacked_bytes = u64{32} << 30U;
constexpr u32 see_zip64 = 0xFFFFFFFF;

struct Directory {
  Extent extent;
  u64 count = 0;
};

Directory find_directory(const Input& zip) {
  constexpr size_t end_size = 22;
  constexpr size_t locator_size = 20;
  const u64 start = zip.size - std::min<u64>(zip.size, locator_size + end_size + 0xFFFF);
  const std::string tail = copy_of(zip, {start, zip.size - start});
  const size_t end =
      tail.size() < end_size ? std::string::npos : tail.rfind("PK\5\6", tail.size() - end_size);
  if (end == std::string::npos) {
    throw bad_wheel(copy_of(zip, {0, 2}) == "PK" ? "it is cut short" : "it is not a zip file");
  }
  if (end < locator_size || tail.compare(end - locator_size, 4, "PK\6\7") != 0)
    return {{read<u32>(tail, end + 16), read<u32>(tail, end + 12)}, read<u16>(tail, end + 10)};
  const std::string record = copy_of(zip, {read<u64>(tail, end - locator_size + 8), 56});
  if (!record.starts_with("PK\6\6")) throw bad_wheel("its directory is damaged");
  return {{read<u64>(record, 48), read<u64>(record, 40)}, read<u64>(record, 32)};
}

// The zip64 field holds, in this order, only those numbers that did not fit.
void widen(ZipMember& member, std::string_view extra) {
  for (; extra.size() >= 4; extra = bytes::slice(extra, 4U + read<u16>(extra, 2))) {
    if (read<u16>(extra, 0) != 1) continue;
    size_t at = 4;
    for (u64* number : {&member.size, &member.packed.size, &member.packed.offset}) {
      if (*number != see_zip64) continue;
      *number = read<u64>(extra, at);
      at += 8;
    }
  }
}

// Until now, the member's offset was that of its local header.
void locate_data(const Input& zip, ZipMember& member) {
  const std::string header = copy_of(zip, {member.packed.offset, 30});
  member.packed.offset += u64{30} + read<u16>(header, 26) + read<u16>(header, 28);
  if (!header.starts_with("PK\3\4") ||
      !Extent{0, zip.size}.holds(member.packed.offset, member.packed.size) ||
      (!member.deflated && member.size != member.packed.size))
    throw bad_wheel(fmt::format("{} is not where its directory says", member.name));
}

ZipMember read_member(const Input& zip, std::string_view entry, std::string_view name) {
  const u16 method = read<u16>(entry, 10);
  if ((read<u16>(entry, 8) & 1U) != 0) throw bad_wheel(fmt::format("{} is encrypted", name));
  if (method != 0 && method != 8)
    throw bad_wheel(fmt::format("{} is compressed by method {}, not by deflate", name, method));
  ZipMember member{std::string(name),
                   method == 8,
                   {read<u32>(entry, 42), read<u32>(entry, 20)},
                   read<u32>(entry, 24),
                   read<u32>(entry, 16)};
  widen(member, bytes::slice(entry, 46 + name.size(), read<u16>(entry, 30)));
  locate_data(zip, member);
  return member;
}

void check_sizes(const Input& zip, const std::vector<ZipMember>& members) {
  u64 packed = 0;
  u64 unpacked = 0;
  for (const ZipMember& member : members) {
    if ((packed += member.packed.size) > zip.size) throw bad_wheel("its members overlap");
    if (member.size > most_unpacked_bytes - unpacked)
      throw bad_wheel("it unpacks to more than 32 GiB");
    unpacked += member.size;
  }
}

}  // namespace

std::vector<ZipMember> zip_members(const Input& zip,
                                   const std::function<bool(std::string_view name)>& wanted) {
  const Directory directory = find_directory(zip);
  if (directory.count > most_members) throw bad_wheel("it has more than 100,000 members");
  if (directory.extent.size > most_directory_bytes)
    throw bad_wheel("its directory is larger than 32 MiB");
  const std::string text = copy_of(zip, directory.extent);
  std::string_view rest = text;
  std::vector<ZipMember> members;
  for (u64 i = 0; i < directory.count; ++i) {
    const u16 name_size = read<u16>(rest, 28);
    const size_t size = size_t{46} + name_size + read<u16>(rest, 30) + read<u16>(rest, 32);
    if (!rest.starts_with("PK\1\2") || size > rest.size())
      throw bad_wheel("its directory is damaged");
    const std::string_view name = rest.substr(46, name_size);
    if (wanted(name)) members.push_back(read_member(zip, rest.substr(0, size), name));
    rest.remove_prefix(size);
  }
  if (!rest.empty()) throw bad_wheel("its directory has more members than it says");
  check_sizes(zip, members);
  return members;
}

Error bad_wheel(std::string_view cause) {
  return bad_input("bad_wheel", std::string(cause), {"download or build the wheel again"});
}

}  // namespace gpuenv
