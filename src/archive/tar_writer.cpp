#include "archive/tar_writer.hpp"

#include <fmt/core.h>

#include "archive/unpack.hpp"

namespace gpuenv {
namespace {

constexpr size_t block_size = 512;
constexpr size_t name_size = 100;

std::string field(std::string text, size_t size) {
  text.resize(size);
  return text;
}

// Octal; or, if it is too large for that, binary behind a marker.
std::string number_field(std::uint64_t number, size_t size) {
  std::string text = fmt::format("{:0{}o}", number, size - 1);
  if (text.size() < size) return field(text, size);
  text = field("\x80", size);
  for (size_t i = size - 1; number > 0; --i, number >>= 8U)
    text[i] = static_cast<char>(number & 0xFFU);
  return text;
}

}  // namespace

void TarWriter::write(std::string_view bytes) {
  written_ += bytes.size();
  sink_(bytes);
}

void TarWriter::fill_block() {
  write(field("", (block_size - written_ % block_size) % block_size));
}

void TarWriter::add_header(char type, const std::string& path, unsigned mode, std::uint64_t size,
                           const std::string& target) {
  // A long name is the content of a member that goes before.
  for (const auto& [kind, name] : {std::pair('K', target), std::pair('L', path)}) {
    if (name.size() <= name_size) continue;
    add_header(kind, "././@LongLink", 0, name.size() + 1, "");
    write(field(name, name.size() + 1));
  }
  std::string header = field(path, name_size) + number_field(mode, 8) + number_field(0, 8) +
                       number_field(0, 8) + number_field(size, 12) +
                       number_field(unpacked_time, 12);
  const size_t sum_at = header.size();
  header += std::string(8, ' ') + type + field(target, name_size) + "ustar  ";
  unsigned sum = 0;
  for (const char c : header) sum += static_cast<unsigned char>(c);
  header.replace(sum_at, 7, number_field(sum, 7));
  fill_block();
  write(field(header, block_size));
}

void TarWriter::add_folder(const std::string& path) { add_header('5', path + "/", 0755, 0, ""); }

void TarWriter::add_link(const std::string& path, const std::string& target) {
  add_header('2', path, 0777, 0, target);
}

void TarWriter::begin_file(const std::string& path, std::uint64_t size, bool executable) {
  add_header('0', path, executable ? 0555 : 0444, size, "");
}

void TarWriter::finish() {
  fill_block();
  write(field("", 2 * block_size));
}

}  // namespace gpuenv
