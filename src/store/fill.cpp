#include "store/fill.hpp"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "fetch/download.hpp"
#include "fetch/url.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

size_t worker_count(size_t transfers) {
  return std::min<size_t>(transfers, std::clamp(usable_cores() + 1, 3U, 6U));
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
    return a.archive->size > b.archive->size;
  });
  return transfers;
}

void check_space(const std::vector<Transfer>& transfers, const Lock& lock, const Store& store,
                 const fs::path& prefix) {
  std::uint64_t store_bytes = 0;
  for (size_t i = 0; i < transfers.size(); ++i) {
    // A download is kept only until it is unpacked.
    const bool held =
        i < worker_count(transfers.size()) && is_remote(transfers[i].location.address);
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
  for (const Transfer& transfer : transfers) {
    check_reachable(*transfer.archive, transfer.location, settings.offline);
  }
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr first_failure;

  const auto run = [&](const Transfer& transfer) {
    const auto reporter = [&](Progress::Phase phase) {
      return [&, phase](std::uint64_t bytes) {
        if (failed) throw failure("cancelled", "another archive failed");
        report({&transfer, phase, bytes});
      };
    };
    const auto fetch = [&](const fs::path& scratch) {
      reporter(Progress::Phase::fetching)(0);
      return fetch_archive(*transfer.archive, transfer.location, settings.environment, scratch,
                           reporter(Progress::Phase::fetching));
    };
    store.add(*transfer.archive, fetch, reporter(Progress::Phase::unpacking));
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
    std::vector<std::jthread> workers(worker_count(transfers.size()));
    for (std::jthread& worker : workers) worker = std::jthread(work);
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace gpuenv
