#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "archive/stream.hpp"

struct archive;
struct archive_entry;

namespace gpuenv {

// A libarchive reader over gpuenv's own inputs. Their exceptions are kept out of its frames, and
// thrown again behind them.
class LibarchiveReader {
 public:
  // A tar file, perhaps compressed with gzip or zstd.
  explicit LibarchiveReader(const Stream& tar);
  explicit LibarchiveReader(const Input& zip);
  LibarchiveReader(const LibarchiveReader&) = delete;
  LibarchiveReader& operator=(const LibarchiveReader&) = delete;
  ~LibarchiveReader() = default;

  // Null at the end.
  archive_entry* next_entry();
  // Of the present entry; empty at its end.
  std::string_view next_bytes();

 private:
  void open();
  void check(int status) const;

  Stream source_;
  std::exception_ptr failure_;
  std::int64_t position_ = 0;  // These three are for a zip file.
  std::int64_t size_ = 0;
  std::vector<char> buffer_;
  std::int64_t given_ = 0;  // Of the present entry.
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace gpuenv
