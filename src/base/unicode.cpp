#include "base/unicode.hpp"

#include <iconv.h>

#include <cstdint>
#include <memory>

#include "base/text.hpp"

namespace gpuenv {
namespace {

using namespace std::string_view_literals;

const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != '\0' && bytes[1] == '\0')) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == '\0' && bytes[1] != '\0')) return "UTF-16BE";
  return nullptr;
}

// Up to the first sequence that is not valid.
std::string convert(std::string input, const char* encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return input;
  const std::unique_ptr<void, int (*)(iconv_t)> owner(converter, ::iconv_close);
  std::string output(input.size() * 2, '\0');
  char* from = input.data();
  char* to = output.data();
  size_t from_left = input.size();
  size_t to_left = output.size();
  ::iconv(converter, &from, &from_left, &to, &to_left);
  output.resize(output.size() - to_left);
  return output;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const char* encoding = wide_encoding(bytes);
  // Files that were joined have a mark at each seam.
  return replace_all(
      encoding == nullptr ? std::string(bytes) : convert(std::string(bytes), encoding),
      "\xEF\xBB\xBF", "");
}

}  // namespace gpuenv
