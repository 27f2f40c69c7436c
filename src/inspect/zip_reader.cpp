#include "inspect/zip_reader.hpp"

#include <fmt/core.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <utility>

namespace gpuenv {
namespace {

constexpr std::uint64_t chunk_size = std::uint64_t{256} << 10U;
// A saved state takes 85 KiB.
constexpr std::uint64_t most_saved = 64;

std::uint8_t* bytes_of(char* text) { return reinterpret_cast<std::uint8_t*>(text); }

}  // namespace

struct ZipReader::Decoder {
  inflate_state state;  // It holds its own copy of the last 32 KiB of output.
  std::uint64_t consumed = 0;
};

ZipReader::ZipReader(const Input& zip, const ZipMember& member)
    : zip_(zip),
      member_(member),
      interval_((member.size / chunk_size / most_saved + 4) * chunk_size),
      decoder_(std::make_unique<Decoder>()),
      window_(std::min(2 * chunk_size, member.size), '\0') {
  isal_inflate_init(&decoder_->state);
}

ZipReader::~ZipReader() = default;

Input ZipReader::input() {
  return {member_.size,
          [this](std::uint64_t offset, std::span<char> buffer) { read(offset, buffer); }};
}

void ZipReader::verify() {
  if (member_.size > checked_) seek(member_.size - 1);
  if (crc_ != member_.crc)
    throw bad_wheel(fmt::format("the checksum of {} is wrong", member_.name));
}

void ZipReader::read(std::uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    seek(offset);
    const size_t count =
        std::min({buffer.size(), chunk_size - offset % chunk_size, window_end_ - offset});
    window_.copy(buffer.data(), count, offset % window_.size());
    offset += count;
    buffer = buffer.subspan(count);
  }
}

void ZipReader::seek(std::uint64_t offset) {
  if (!saved_.empty()) {
    const std::uint64_t index = std::min(offset / interval_, saved_.size() - 1);
    if (offset < window_start_ || index * interval_ > window_end_) {
      *decoder_ = *saved_[index];
      window_start_ = window_end_ = index * interval_;
    }
  }
  while (offset >= window_end_) next_chunk();
}

void ZipReader::next_chunk() {
  if (window_end_ == saved_.size() * interval_) {
    // Its input is in a buffer that will change, so it reads that again.
    Decoder& saved = *saved_.emplace_back(std::make_unique<Decoder>(*decoder_));
    saved.consumed -= std::exchange(saved.state.avail_in, 0);
  }
  const std::span chunk(window_.data() + window_end_ % window_.size(),
                        std::min(chunk_size, member_.size - window_end_));
  if (member_.deflated) {
    inflate(chunk);
  } else {
    zip_.read(member_.packed.offset + window_end_, chunk);
  }
  if (window_end_ == checked_) {
    crc_ = crc32_gzip_refl(crc_, bytes_of(chunk.data()), chunk.size());
    checked_ += chunk.size();
  }
  if (window_end_ > window_start_) window_start_ = window_end_ - chunk_size;
  window_end_ += chunk.size();
}

void ZipReader::inflate(std::span<char> chunk) {
  inflate_state& state = decoder_->state;
  state.next_out = bytes_of(chunk.data());
  state.avail_out = static_cast<std::uint32_t>(chunk.size());
  while (state.avail_out > 0) {
    if (state.avail_in == 0) {
      const Extent more = member_.packed.from(decoder_->consumed).first(chunk_size / 2);
      packed_.resize(more.size);
      if (more.size > 0) zip_.read(more.offset, packed_);
      decoder_->consumed += more.size;
      state.next_in = bytes_of(packed_.data());
      state.avail_in = static_cast<std::uint32_t>(more.size);
    }
    const auto before = std::pair(state.avail_in, state.avail_out);
    if (isal_inflate(&state) < 0 || before == std::pair(state.avail_in, state.avail_out))
      throw bad_wheel(fmt::format("the compressed data of {} is damaged", member_.name));
  }
}

}  // namespace gpuenv
