#pragma once

#include <string>
#include <string_view>

namespace gpuenv {

enum class Codec { lz4_block, zlib, zstd };

// The first `limit` bytes of compressed data, which may itself be only a start. Fewer if it ends
// or is damaged before that.
std::string decompress_start(Codec codec, std::string_view packed, size_t limit);

}  // namespace gpuenv
