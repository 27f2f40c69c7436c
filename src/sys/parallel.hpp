#pragma once

#include <cstddef>
#include <functional>

namespace gpuenv {

// Calls `work` with each index below `count`, in order, from at most `threads` threads. After a
// failure no further call starts, and the first failure is thrown when all have ended.
void for_each_index(size_t count, size_t threads, const std::function<void(size_t)>& work);

}  // namespace gpuenv
