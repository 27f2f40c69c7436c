// `unpack` on every kind of archive, for libFuzzer. Whatever the input, nothing is written outside
// the target, and a success leaves exactly the files that it reports.
//
// An input's first byte picks the kind. The rest is the archive, or under GPUENV_FUZZ=members a
// list of members to pack first, since few mutations of an archive get past its checksums.

#include "archive/unpack.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <set>

#include "base/error.hpp"
#include "sys/checksum.hpp"

namespace gpuenv {
namespace {

constexpr std::array<std::string_view, 5> kinds{".whl", ".conda", ".tar.bz2", ".tar.xz", ".tar"};
constexpr std::uint64_t part_size = 65536;
// The target lies this deep in the watched folder, and no packed member climbs further.
constexpr size_t depth = 4;

void require(bool condition, const std::string& what) {
  if (condition) return;
  (void)std::fprintf(stderr, "broken property: %s\n", what.c_str());
  std::abort();
}

struct Entry {
  char type;  // 'l' is a symbolic link, 'h' a hard link, 'd' a folder, 'p' a pipe; else a file.
  std::string name;
  std::string text;  // The content, or the link's target.
};

// Each line is a type, a name, a space and a text. '@' stands for the watched folder.
std::vector<Entry> entries_in(std::string_view lines, const fs::path& watched) {
  std::vector<Entry> entries;
  size_t climbs = 0;
  for (const std::string& line : split(replace_all(lines, "@", watched.string()), '\n')) {
    const size_t space = line.find(' ', 1);
    if (space == std::string::npos || entries.size() == 8) continue;
    for (size_t at = line.find(".."); at != std::string::npos; at = line.find("..", at + 2))
      ++climbs;
    if (climbs <= depth)
      entries.push_back({line[0], line.substr(1, space - 1), line.substr(space + 1)});
  }
  return entries;
}

// libarchive writes a zip file as a stream. Those with sizes in their headers are among the seeds.
std::string pack(const std::vector<Entry>& entries, std::string_view kind) {
  if (kind == ".conda") return pack({{'f', "pkg.tar.zst", pack(entries, ".tar.zst")}}, ".whl");
  std::string bytes(size_t{256} << 10U, '\0');
  size_t used = 0;
  const std::unique_ptr<archive, int (*)(archive*)> owner(archive_write_new(), archive_write_free);
  archive* writer = owner.get();
  kind == ".whl" ? archive_write_set_format_zip(writer) : archive_write_set_format_gnutar(writer);
  if (kind == ".tar.bz2") archive_write_add_filter_bzip2(writer);
  if (kind == ".tar.xz") archive_write_add_filter_xz(writer);
  if (kind == ".tar.zst") archive_write_add_filter_zstd(writer);
  archive_write_set_filter_option(writer, nullptr, "compression-level", "1");
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (const auto& [type, name, text] : entries) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    const unsigned mode =
        type == 'l' ? AE_IFLNK : (type == 'd' ? AE_IFDIR : (type == 'p' ? AE_IFIFO : AE_IFREG));
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), mode | 0644U);
    if (type == 'l') archive_entry_set_symlink(entry.get(), text.c_str());
    if (type == 'h') archive_entry_set_hardlink(entry.get(), text.c_str());
    const bool filled = mode == AE_IFREG && type != 'h';
    archive_entry_set_size(entry.get(), filled ? std::ssize(text) : 0);
    if (archive_write_header(writer, entry.get()) >= ARCHIVE_WARN && filled)
      archive_write_data(writer, text.data(), text.size());
  }
  archive_write_close(writer);
  bytes.resize(used);
  return bytes;
}

// Returns the files in the target.
std::set<fs::path> check_disk(const fs::path& watched, const fs::path& target) {
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(watched)) {
    const fs::path& path = entry.path();
    const fs::file_type type = entry.symlink_status().type();
    if (type == fs::file_type::directory && lies_within(target, path)) continue;
    require(lies_within(path, target), path.string() + " is outside the target");
    if (type == fs::file_type::directory) continue;
    require(type == fs::file_type::regular, path.string() + " is not a regular file");
    require(entry.file_size() <= part_size, path.string() + " is larger than its part");
    files.insert(path);
  }
  return files;
}

// An inventory is JSON, and must give the same name back.
bool can_be_recorded(const std::string& name) {
  try {
    return read_inner_path(JsonIn::parse(JsonOut(name).line(), "", "")) == name;
  } catch (const Error&) {
    return false;
  }
}

void fuzz(std::string_view bytes, std::string_view kind, const fs::path& watched) {
  fs::path target = watched;
  for (size_t i = 0; i < depth; ++i) target /= "deep";
  const Part part{.component = "part", .size = part_size, .place = {{"*/", "tree"}}};
  const Part other{.component = "other", .size = part_size, .place = {{"*/*", "lib"}}};
  const Input input{bytes.size(), [&](std::uint64_t offset, std::span<char> buffer) {
                      require(offset + buffer.size() <= bytes.size(), "a read past the end");
                      bytes.copy(buffer.data(), buffer.size(), offset);
                    }};
  std::optional<Checksums> checksums;
  try {
    checksums =
        unpack(input, "a" + std::string(kind), {{&part, target / "0"}, {&other, target / "1"}}, 2);
  } catch (const Error& error) {
    require(contains(error.code(), "archive"),
            "the archive is not blamed: " + error.code() + error.what());
  }
  const std::set<fs::path> files = check_disk(watched, target);
  require(!checksums || checksums->size() == files.size(), "a file is not reported");
  for (const auto& [path, checksum] : checksums.value_or(Checksums())) {
    require(files.contains(path) && checksum_of(path) == checksum, path.string() + " is wrong");
    require(can_be_recorded(path.lexically_relative(target)), path.string() + " has a bad name");
  }
  fs::remove_all(target);
}

}  // namespace
}  // namespace gpuenv

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace gpuenv;
  static const char* const mode = std::getenv("GPUENV_FUZZ");
  static const char* const watched = std::getenv("GPUENV_FUZZ_FOLDER");
  if (mode == nullptr || watched == nullptr) {
    require(false, "set GPUENV_FUZZ, and name an empty folder in GPUENV_FUZZ_FOLDER");
  } else if (size > 0) {
    const std::string_view kind = kinds[data[0] % kinds.size()];
    const std::string rest(data + 1, data + size);
    const bool listed = std::string_view(mode) == "members";
    fuzz(listed ? pack(entries_in(rest, watched), kind) : rest, kind, watched);
  }
  return 0;
}
