#pragma once

#include <chrono>
#include <map>
#include <mutex>

#include "cli/output.hpp"
#include "store/fill.hpp"

namespace gpuenv {

// Shows transfers: on a terminal as bars with rate and time left, elsewhere as a line when each
// starts and ends. It may be called from several threads.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const Output& output) : output_(output) {}
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { erase_bars(); }

  void show(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  struct Bar {
    Progress progress;
    Clock::time_point started;
    Clock::time_point phase_started;
    std::uint64_t first_bytes = 0;  // Where the phase, or a resumed download, began.
  };

  void erase_bars();
  void draw_bars(Clock::time_point now);

  const Output& output_;
  std::mutex mutex_;
  std::map<const Transfer*, Bar> bars_;
  size_t lines_drawn_ = 0;
  Clock::time_point last_drawn_;
};

}  // namespace gpuenv
