#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <thread>

#include "fetch/location.hpp"
#include "model/manifest.hpp"
#include "sys/files.hpp"

namespace gpuenv {

// The addresses of a location that are worth trying, each as a location. Throws if the archive
// plainly cannot be had: local folders lack it, or the rest are remote and `offline` is set. It
// contacts nothing.
std::vector<Location> places_to_try(const Archive& archive, const Location& location, bool offline);

// Calls `attempt` with each place in turn, until one neither lacks the archive nor has other bytes.
// `partial` is kept for a later run if its bytes may be right, and is otherwise deleted.
void try_in_turn(const std::vector<Location>& places, const fs::path& partial,
                 const std::function<void(const Location&)>& attempt);

// An archive on its way in. A thread downloads it into a file, or goes through a local one, and
// hashes it, while the bytes that have arrived can be read. They are not to be trusted until
// `verify` has returned.
class Download {
 public:
  // A download goes on from what `partial` already holds. `on_bytes` hears from the thread how many
  // bytes have arrived.
  Download(const Archive& archive, Location location, const Environment& environment,
           const fs::path& partial, std::function<void(std::uint64_t)> on_bytes);
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;
  ~Download();

  // As `Input::read`.
  void read(std::uint64_t offset, std::span<char> buffer);
  // Waits for the end. Throws unless the size and the SHA-256 are the archive's.
  void verify();
  // Whether the bytes are known to be wrong, so that they must not be kept.
  static bool is_wrong_bytes(const Error& error);

 private:
  void transfer(const Environment& environment);
  void announce(std::uint64_t bytes);

  const Archive& archive_;
  Location location_;
  std::function<void(std::uint64_t)> on_bytes_;
  File file_;
  std::atomic<bool> cancelled_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t readable_ = 0;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace gpuenv
