#pragma once

// The stand-in driver's GPUs.
//
//   STANDIN_GPUS   "Tesla V100:70,Tesla T4:75"
//   STANDIN_USE    one letter for each GPU; any other letter means that it is idle
//                    p  it runs a process              b  it is busy
//                    m  half its memory is in use      n  nearly all is      f  all is
//                    x  another process has it in exclusive mode
//                    g  MIG is on, with no instance    i  MIG is on, with an instance

#include "faults.hpp"

namespace standin {

constexpr size_t memory_bytes = size_t{16} << 30U;

inline int gpu_count() {
  int count = 0;
  for (const char* c = setting("STANDIN_GPUS"); *c != '\0'; ++c) count += *c == ':' ? 1 : 0;
  return count;
}

inline const char* gpu_entry(int gpu) {
  const char* entry = setting("STANDIN_GPUS");
  for (; gpu > 0; --gpu) entry = std::strchr(entry, ',') + 1;
  return entry;
}

inline int capability(int gpu) { return number(std::strchr(gpu_entry(gpu), ':') + 1); }

inline bool used(int gpu, char how) {
  const char* letters = setting("STANDIN_USE");
  return static_cast<size_t>(gpu) < std::strlen(letters) && letters[gpu] == how;
}

inline size_t memory_used(int gpu) {
  if (used(gpu, 'f')) return memory_bytes;
  if (used(gpu, 'n')) return memory_bytes - (size_t{64} << 20U);
  return used(gpu, 'm') ? memory_bytes / 2 : memory_bytes / 40;
}

// The GPU that CUDA counts as `ordinal`; -1 if there is none. CUDA_VISIBLE_DEVICES holds numbers or
// UUIDs, and is read up to the first entry that names no GPU.
inline int visible_gpu(int ordinal) {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  for (int next = 0;; ++next) {
    int gpu = next;
    if (list != nullptr) {
      list += std::strspn(list, " ");
      list += std::strncmp(list, "GPU-", 4) == 0 ? 4 : 0;
      gpu = *list >= '0' && *list <= '9' ? number(list) : gpu_count();
      list += std::strcspn(list, ",");
      list += *list == ',' ? 1 : 0;
    }
    if (gpu >= gpu_count()) return -1;
    if (!used(gpu, 'g') && ordinal-- == 0) return gpu;
  }
}

// The newest PTX that a CUDA release knows, near enough: 64 for 10010, 78 for 11080.
inline int newest_ptx(int cuda) {
  const int major = cuda / 1000;
  const int minor = cuda % 1000 / 10;
  return major >= 11 ? (major - 4) * 10 + minor : (major == 10 ? 63 : 60) + minor;
}

}  // namespace standin
