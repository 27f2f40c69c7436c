#include "store/fill.hpp"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "fetch/download.hpp"
#include "fetch/url.hpp"
#include "store/add.hpp"

namespace gpuenv {
namespace {

// One more than the cores, since each also waits for the network and the disk.
size_t worker_count(size_t transfers, unsigned jobs) {
  return std::min<size_t>(transfers, jobs == 1 ? 1 : std::min(jobs + 1, 8U));
}

// Roughly in proportion to the time that decoding takes.
std::uint64_t cost_of(const Archive& archive) {
  if (archive.file.ends_with(".bz2") || archive.file.ends_with(".xz")) return archive.size * 10;
  return archive.size;
}

void require_space(const fs::path& place, std::uint64_t bytes, const std::string& remedy) {
  const auto disk = disk_of(place);
  if (disk && disk->free_bytes < bytes) {
    throw failure("no_space",
                  fmt::format("not enough disk space: {} needs {}, and {} are free", place.string(),
                              format_bytes(bytes), format_bytes(disk->free_bytes)),
                  {"free some space, or put " + remedy + " on a larger disk"});
  }
}

}  // namespace

std::vector<Transfer> transfers_for(const Lock& lock, const Store& store,
                                    const FetchSettings& settings) {
  std::map<std::string, Location> locations;
  std::vector<Transfer> transfers;
  for (const Archive& archive : lock.archives) {
    const std::vector<const Part*> parts = store.missing_parts(archive);
    if (parts.empty()) continue;
    if (!locations.contains(archive.source))
      locations[archive.source] = locate(archive.source, settings);
    Transfer& transfer = transfers.emplace_back(Transfer{&archive, locations[archive.source], 0});
    for (const Part* part : parts) transfer.unpacked_bytes += part->size;
    if (!was_opened(archive)) transfer.unpacked_bytes = unpacked_size(archive);
  }
  std::stable_sort(transfers.begin(), transfers.end(), [](const Transfer& a, const Transfer& b) {
    return cost_of(*a.archive) > cost_of(*b.archive);
  });
  return transfers;
}

void check_space(const std::vector<Transfer>& transfers, const Lock& lock, const Store& store,
                 const fs::path& prefix, unsigned jobs) {
  std::uint64_t store_bytes = 0;
  for (size_t i = 0; i < transfers.size(); ++i) {
    // A download is kept only until it is unpacked.
    const bool held =
        i < worker_count(transfers.size(), jobs) && is_remote(transfers[i].location.address);
    store_bytes += transfers[i].unpacked_bytes + (held ? transfers[i].archive->size : 0);
  }
  require_space(store.root(), store_bytes, "GPUENV_CACHE_DIR");

  const auto store_disk = disk_of(store.root());
  const auto prefix_disk = disk_of(prefix);
  if (store_disk && prefix_disk && store_disk->device != prefix_disk->device) {
    std::uint64_t copied = 0;
    for (const Archive& archive : lock.archives) copied += unpacked_size(archive);
    require_space(prefix, copied, "--prefix");
  }
}

void fill(const Store& store, const std::vector<Transfer>& transfers, const FetchSettings& settings,
          const std::function<void(const Progress&)>& report) {
  std::map<const Transfer*, std::vector<Location>> places;
  for (const Transfer& transfer : transfers)
    places[&transfer] = places_to_try(*transfer.archive, transfer.location, settings.offline);
  const auto shared = store.share_with_group();
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr first_failure;

  const auto run = [&](const Transfer& transfer) {
    const bool remote = is_remote(places.at(&transfer).front().address);
    std::atomic<bool> arrived{!remote};
    const auto tell = [&](bool wanted, Progress::Phase phase, std::uint64_t bytes) {
      if (failed) throw failure("cancelled", "another archive failed");
      if (wanted) report({&transfer, phase, bytes});
    };
    add_archive(store, *transfer.archive, places.at(&transfer), settings,
                {[&](std::uint64_t bytes) {
                   arrived = !remote || bytes == transfer.archive->size;
                   tell(remote, Progress::Phase::fetching, bytes);
                 },
                 [&](std::uint64_t bytes) { tell(arrived, Progress::Phase::unpacking, bytes); }});
    report({&transfer, Progress::Phase::done, transfer.archive->size});
  };
  const auto work = [&] {
    try {
      for (size_t i = next++; i < transfers.size() && !failed; i = next++) run(transfers[i]);
    } catch (...) {
      if (!failed.exchange(true)) first_failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> workers(worker_count(transfers.size(), settings.jobs));
    for (std::jthread& worker : workers) worker = std::jthread(work);
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace gpuenv
