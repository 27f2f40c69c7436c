// The bzip2 decoder against libbz2, for libFuzzer. Each input is decoded as it is, and is also
// compressed first, since few mutations of a bzip2 file get past its checksums.

#include <bzlib.h>

#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>

#include "archive/stream.hpp"

namespace gpuenv {
namespace {

constexpr unsigned output_limit = 1U << 20U;

// Nothing, if the data is damaged or grows past the limit.
std::optional<std::string> ours(std::string_view packed) {
  const Input input{packed.size(), [&](std::uint64_t offset, std::span<char> buffer) {
                      if (offset + buffer.size() > packed.size()) std::abort();
                      packed.copy(buffer.data(), buffer.size(), offset);
                    }};
  std::string plain;
  try {
    const Stream stream = bzip2_stream(input, 2);
    for (auto piece = stream(); !piece.empty(); piece = stream()) {
      if (plain.append(piece).size() > output_limit) return std::nullopt;
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return plain;
}

void fuzz(std::string bytes) {
  const auto size = static_cast<unsigned>(bytes.size());
  std::string other(output_limit, '\0');
  unsigned length = output_limit;
  const auto plain = ours(bytes);
  // libbz2 reads only a file's first stream.
  if (plain &&
      BZ2_bzBuffToBuffDecompress(other.data(), &length, bytes.data(), size, 0, 0) == BZ_OK &&
      !plain->starts_with(std::string_view(other.data(), length))) {
    std::abort();
  }
  length = output_limit;
  if (BZ2_bzBuffToBuffCompress(other.data(), &length, bytes.data(), size, 1, 0, 0) != BZ_OK ||
      ours({other.data(), length}) != bytes) {
    std::abort();
  }
}

}  // namespace
}  // namespace gpuenv

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  gpuenv::fuzz({data, data + size});
  return 0;
}
