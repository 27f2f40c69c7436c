#pragma once

// Reads any part of a zip file's member, without holding the member in memory or on disk. The
// decoder's state is saved at intervals, and a read behind it starts again from the nearest one.

#include <memory>
#include <vector>

#include "inspect/zip_directory.hpp"

namespace gpuenv {

class ZipReader {
 public:
  // Both must outlive it.
  ZipReader(const Input& zip, const ZipMember& member);
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;
  ~ZipReader();

  // For one thread. Reading throws `bad_wheel` on damaged data.
  [[nodiscard]] Input input();
  // Decodes what has not been decoded yet, and throws unless the checksum is right.
  void verify();

 private:
  struct Decoder;

  void read(std::uint64_t offset, std::span<char> buffer);
  void seek(std::uint64_t offset);
  void next_chunk();
  void inflate(std::span<char> chunk);

  const Input& zip_;
  const ZipMember& member_;
  std::uint64_t interval_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<std::unique_ptr<Decoder>> saved_;  // At each multiple of the interval.
  std::string packed_;
  // The last two chunks, each at its offset modulo this size, so a short step back costs nothing.
  std::string window_;
  std::uint64_t window_start_ = 0;
  std::uint64_t window_end_ = 0;
  std::uint64_t checked_ = 0;  // How much the checksum covers.
  std::uint32_t crc_ = 0;
};

}  // namespace gpuenv
