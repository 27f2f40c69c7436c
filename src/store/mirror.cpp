#include "store/mirror.hpp"

#include <unistd.h>

#include "fetch/download.hpp"
#include "fetch/url.hpp"
#include "sys/parallel.hpp"
#include "sys/staging.hpp"

namespace gpuenv {
namespace {

constexpr size_t downloads_at_once = 4;

bool holds_archive(const fs::path& folder, const Archive& archive, const Environment& environment) {
  if (!is_file(folder / archive.file)) return false;
  try {
    Download(archive, {.address = folder, .flat = true}, environment, "", [](std::uint64_t) {
    }).verify();
    return true;
  } catch (const Error& error) {
    if (Download::is_wrong_bytes(error)) return false;
    throw;
  }
}

// A local file is read where it lies, so it has to be copied.
void save_copy(Download& download, std::uint64_t size, const fs::path& to) {
  ::unlink(to.c_str());
  File file = File::create(to, 0666);
  std::string buffer;
  for (std::uint64_t offset = 0; offset < size; offset += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(size - offset, 1U << 20U));
    download.read(offset, buffer);
    file.write_behind(buffer);
  }
}

}  // namespace

std::vector<Transfer> transfers_to(const fs::path& folder, const Lock& lock,
                                   const FetchSettings& settings) {
  std::vector<char> held(lock.archives.size());
  for_each_index(held.size(), settings.jobs, [&](size_t i) {
    held[i] = static_cast<char>(holds_archive(folder, lock.archives[i], settings.environment));
  });
  std::vector<const Archive*> wanted;
  for (size_t i = 0; i < held.size(); ++i) {
    if (held[i] == 0) wanted.push_back(&lock.archives[i]);
  }
  return transfers_of(wanted, settings);
}

void fill_mirror(const fs::path& folder, const std::vector<Transfer>& transfers,
                 const FetchSettings& settings,
                 const std::function<void(const Progress&)>& report) {
  std::uint64_t bytes = 0;
  for (const Transfer& transfer : transfers) bytes += transfer.archive->size;
  require_space(folder, bytes, "--to");
  make_folders(folder);
  const Fd turn = lock_folder(folder);
  const auto fetch = [&](const Transfer& transfer, const std::vector<Location>& places,
                         const Tell& tell) {
    const Archive& archive = *transfer.archive;
    if (holds_archive(folder, archive, settings.environment)) return;  // Another run was first.
    const fs::path partial = folder / (archive.file + ".part");
    try_in_turn(places, partial, [&](const Location& place) {
      const auto arrived = [&](std::uint64_t count) {
        tell(true, Progress::Phase::fetching, count);
      };
      arrived(0);
      Download download(archive, place, settings.environment, partial, arrived);
      download.verify();
      if (!is_remote(place.address)) save_copy(download, archive.size, partial);
      File::open(partial).flush();
      rename_path(partial, folder / archive.file);
    });
  };
  run_transfers(transfers, settings, downloads_at_once, report, fetch);
  flush_folder(folder);
}

}  // namespace gpuenv
