#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace gpuenv {

// Writes a GNU tar file whose bytes depend on the calls alone: every member is root's, and has the
// time that unpacked files have. libarchive is not used, since its releases differ in how they
// write long names, and an image's digest must not.
class TarWriter {
 public:
  explicit TarWriter(std::function<void(std::string_view)> sink) : sink_(std::move(sink)) {}

  void add_folder(const std::string& path);
  void add_link(const std::string& path, const std::string& target);
  // Read-only. Exactly `size` bytes must follow through `write`.
  void begin_file(const std::string& path, std::uint64_t size, bool executable);
  void write(std::string_view bytes);
  void finish();

 private:
  void add_header(char type, const std::string& path, unsigned mode, std::uint64_t size,
                  const std::string& target);
  void fill_block();

  std::function<void(std::string_view)> sink_;
  std::uint64_t written_ = 0;
};

}  // namespace gpuenv
