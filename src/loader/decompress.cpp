#include "loader/decompress.hpp"

#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace gpuenv {
namespace {

size_t from_lz4(std::string_view packed, std::string& plain) {
  const int room = static_cast<int>(plain.size());
  return static_cast<size_t>(
      std::max(0, LZ4_decompress_safe_partial(packed.data(), plain.data(),
                                              static_cast<int>(packed.size()), room, room)));
}

size_t from_zlib(std::string_view packed, std::string& plain) {
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_ZLIB;
  state->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(packed.data()));
  state->avail_in = static_cast<std::uint32_t>(packed.size());
  state->next_out = reinterpret_cast<std::uint8_t*>(plain.data());
  state->avail_out = static_cast<std::uint32_t>(plain.size());
  return isal_inflate(state.get()) < 0 ? 0 : plain.size() - state->avail_out;
}

size_t from_zstd(std::string_view packed, std::string& plain) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state(ZSTD_createDCtx(),
                                                                   ZSTD_freeDCtx);
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  ZSTD_outBuffer out{plain.data(), plain.size(), 0};
  return !state || ZSTD_isError(ZSTD_decompressStream(state.get(), &out, &in)) != 0 ? 0 : out.pos;
}

}  // namespace

std::string decompress_start(Codec codec, std::string_view packed, size_t limit) {
  std::string plain(limit, '\0');
  const auto decode = codec == Codec::zstd   ? from_zstd
                      : codec == Codec::zlib ? from_zlib
                                             : from_lz4;
  plain.resize(decode(packed, plain));
  return plain;
}

}  // namespace gpuenv
