#include "archive/reader.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

constexpr size_t block_size = size_t{256} << 10U;

using Handle = std::unique_ptr<archive, int (*)(archive*)>;

Handle new_reader(bool zip) {
  Handle reader(archive_read_new(), archive_read_free);
  if (zip) {
    archive_read_support_format_zip_seekable(reader.get());
    return reader;
  }
  archive_read_support_format_tar(reader.get());
  archive_read_support_filter_bzip2(reader.get());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_filter_xz(reader.get());
  archive_read_support_filter_zstd(reader.get());
  return reader;
}

[[noreturn]] void damaged(archive* reader) {
  const char* cause = archive_error_string(reader);
  throw failure("bad_archive",
                fmt::format("cannot unpack it: {}", cause == nullptr ? "damaged data" : cause),
                {"its hash is the lock's, so the lock or its manifest names a broken file"});
}

[[noreturn]] void unsafe(const std::string& what) {
  throw failure("unsafe_archive", what + " leaves its folder",
                {"nothing was installed; do not trust this archive or the lock that names it"});
}

bool escapes(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return path.is_absolute() || (!normal.empty() && *normal.begin() == "..");
}

std::string inner_path(const std::string& name) {
  if (name.starts_with('/') || has(split(name, '/'), ".."))
    unsafe(fmt::format("the member '{}'", name));
  return fs::path(name).lexically_normal();
}

// Checks an entry. The path is empty for one that is not to be passed on.
Member describe(archive_entry* entry) {
  const char* name = archive_entry_pathname(entry);
  if (name == nullptr) name = archive_entry_pathname_utf8(entry);
  if (name == nullptr) return {};
  Member member{.path = inner_path(name), .executable = (archive_entry_perm(entry) & 0111U) != 0};
  if (const char* target = archive_entry_symlink(entry)) {
    if (escapes(fs::path(member.path).parent_path() / target)) {
      unsafe(fmt::format("the link '{}' to '{}'", name, target));
    }
    return {};
  }
  if (const char* target = archive_entry_hardlink(entry)) {
    if (escapes(target)) unsafe(fmt::format("the link '{}' to '{}'", name, target));
    member.same_as = inner_path(target);
    return member;
  }
  return archive_entry_filetype(entry) == AE_IFREG ? member : Member();
}

void walk(archive* reader, const std::function<void(const Member&)>& visit,
          const std::function<void()>& tick) {
  std::vector<char> buffer(block_size);
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader, &entry)) != ARCHIVE_EOF;) {
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) damaged(reader);
    tick();
    Member member = describe(entry);
    if (member.path.empty()) continue;
    member.read = [&] {
      tick();
      const la_ssize_t count = archive_read_data(reader, buffer.data(), buffer.size());
      if (count < 0) damaged(reader);
      return std::string_view(buffer.data(), static_cast<size_t>(count));
    };
    visit(member);
    // Skipping a compressed stream costs as much as reading it, and could not be interrupted.
    if (archive_format(reader) != ARCHIVE_FORMAT_ZIP) {
      while (!member.read().empty()) continue;
    }
  }
}

// Feeds a member of the outer zip to an inner reader, keeping exceptions out of libarchive.
struct Feed {
  const Member& member;
  std::exception_ptr failure;
};

la_ssize_t feed_inner(archive* /*reader*/, void* context, const void** data) {
  auto& feed = *static_cast<Feed*>(context);
  try {
    const std::string_view bytes = feed.member.read();
    *data = bytes.data();
    return static_cast<la_ssize_t>(bytes.size());
  } catch (...) {
    feed.failure = std::current_exception();
    return -1;
  }
}

void walk_inner(const Member& outer, const std::function<void(const Member&)>& visit) {
  Feed feed{outer};
  const Handle reader = new_reader(false);
  try {
    if (archive_read_open(reader.get(), &feed, nullptr, feed_inner, nullptr) != ARCHIVE_OK) {
      damaged(reader.get());
    }
    walk(reader.get(), visit, throw_if_interrupted);
  } catch (const Error&) {
    if (feed.failure) std::rethrow_exception(feed.failure);
    throw;
  }
}

}  // namespace

void read_members(const fs::path& file, const std::string& name,
                  const std::function<void(const Member&)>& visit,
                  const std::function<void(std::uint64_t)>& on_bytes) {
  const bool conda = name.ends_with(".conda");
  const File input = File::open(file);
  const Handle reader = new_reader(conda || name.ends_with(".whl") || name.ends_with(".zip"));
  if (archive_read_open_fd(reader.get(), input.fd(), block_size) != ARCHIVE_OK)
    damaged(reader.get());
  walk(
      reader.get(),
      [&](const Member& member) {
        if (!conda) visit(member);
        if (conda && member.path.ends_with(".tar.zst")) walk_inner(member, visit);
      },
      [&] {
        throw_if_interrupted();
        on_bytes(static_cast<std::uint64_t>(archive_filter_bytes(reader.get(), -1)));
      });
}

}  // namespace gpuenv
