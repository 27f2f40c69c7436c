#include "sys/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace gpuenv {

void for_each_index(size_t count, size_t threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr first_failure;
  const auto take_turns = [&] {
    try {
      for (size_t i = next++; i < count && !failed; i = next++) work(i);
    } catch (...) {
      if (!failed.exchange(true)) first_failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> workers(std::min(count, threads));
    for (std::jthread& worker : workers) worker = std::jthread(take_turns);
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace gpuenv
