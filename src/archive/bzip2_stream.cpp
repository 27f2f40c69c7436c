// Decodes a bzip2 file's blocks side by side.
//
// Blocks have no stated length, but start with a 48-bit marker at any bit. So each place that looks
// like a marker is decoded on a guess. A result is used only if the block before ended exactly
// there, which makes a marker that appears by chance inside a block harmless.

#include <isa-l/crc.h>

#include <array>
#include <cstring>
#include <deque>
#include <future>
#include <semaphore>
#include <utility>

#include "archive/bzip2_block.hpp"
#include "archive/stream.hpp"

namespace gpuenv {
namespace {

constexpr std::uint64_t block_marker = 0x314159265359;
constexpr std::uint64_t end_marker = 0x177245385090;
constexpr size_t scan_size = size_t{256} << 10U;
constexpr size_t output_size = size_t{256} << 10U;

using Bytes = std::vector<std::uint8_t>;

// What lies past the end reads as zeros.
Bytes read_padded(const Input& input, std::uint64_t offset, size_t count, size_t padding) {
  count = offset < input.size ? std::min<std::uint64_t>(count, input.size - offset) : 0;
  Bytes bytes(count + padding);
  if (count > 0) input.read(offset, {reinterpret_cast<char*>(bytes.data()), count});
  return bytes;
}

std::uint64_t bits_at(const Bytes& bytes, size_t bit, unsigned count) {
  std::uint64_t word = 0;
  std::memcpy(&word, &bytes[bit / 8], sizeof word);
  return be64toh(word) << (bit % 8) >> (64 - count);
}

// Adds the bits at which a marker starts within `scan_size` bytes of `offset`. A marker covers five
// whole bytes, so it is enough to look at every fourth pair of bytes.
void find_markers(const Input& input, std::uint64_t offset, std::deque<std::uint64_t>& found) {
  static const auto marker_pairs = [] {
    std::array<bool, 65536> pairs{};
    for (unsigned shift = 0; shift <= 32; ++shift) pairs[block_marker >> shift & 0xFFFFU] = true;
    return pairs;
  }();
  const Bytes bytes = read_padded(input, offset, scan_size + 16, 16);
  const size_t length = std::min(bytes.size() - 16, scan_size);
  for (size_t at = 0; at <= length + 4; at += 4) {
    if (!marker_pairs[bytes[at] * size_t{256} + bytes[at + 1]]) continue;
    for (size_t bit = at == 0 ? 0 : at * 8 - 31; bit <= at * 8 && bit < length * 8; ++bit) {
      if (bits_at(bytes, bit, 48) == block_marker) found.push_back(offset * 8 + bit);
    }
  }
}

class Decoder {
 public:
  Decoder(const Input& input, unsigned jobs)
      : input_(input), window_(jobs == 1 ? 1 : jobs + 2), turns_(jobs) {}

  std::string_view next() {
    size_t filled = 0;
    while (filled == 0 && (used_ < block_.runs.size() || next_block())) filled = expand();
    return {reinterpret_cast<const char*>(output_.data()), filled};
  }

 private:
  struct Guess {
    std::uint64_t start;
    std::future<std::optional<Bzip2Block>> block;
  };

  std::optional<Bzip2Block> decode(std::uint64_t start, size_t length) {
    const Bytes bytes =
        read_padded(input_, start / 8, std::min(length, bzip2_max_packed), bzip2_padding);
    turns_.acquire();
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_back();
    Bzip2BlockDecoder decoder = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> turn(
        &turns_, [](auto* turns) { turns->release(); });
    auto block = decoder.decode(bytes, start % 8 + 48);
    if (block) block->end_bit += start / 8 * 8;
    lock.lock();
    idle_.push_back(std::move(decoder));
    return block;
  }

  // A guess takes the next marker for its block's end.
  void guess_ahead() {
    while (!guesses_.empty() && guesses_.front().start < position_) guesses_.pop_front();
    while (guesses_.size() < window_) {
      while (!markers_.empty() && markers_.front() < position_) markers_.pop_front();
      if (markers_.size() < 2 && scanned_ < input_.size) {
        find_markers(input_, std::exchange(scanned_, scanned_ + scan_size), markers_);
        continue;
      }
      if (markers_.empty()) return;
      const std::uint64_t start = markers_.front();
      markers_.pop_front();
      const std::uint64_t end = markers_.empty() ? input_.size : markers_.front() / 8 + 1;
      guesses_.push_back(
          {start, std::async(std::launch::async, &Decoder::decode, this, start, end - start / 8)});
    }
  }

  std::uint64_t take(unsigned count) {
    if (position_ + count > input_.size * 8) throw damaged_archive("the bzip2 data is cut short");
    const std::uint64_t bit = std::exchange(position_, position_ + count);
    return bits_at(read_padded(input_, bit / 8, 8, 8), bit % 8, count);
  }

  // Steps over the starts and ends of streams, of which a file may have several.
  bool reach_block() {
    for (;;) {
      if (!in_stream_) {
        if (position_ > 0 && position_ == input_.size * 8) return false;
        const std::uint64_t header = take(32) - 0x425A6831;  // "BZh1" to "BZh9"
        if (header > 8) throw damaged_archive("it is not bzip2 data");
        in_stream_ = true;
        stream_crc_ = 0;
      }
      const std::uint64_t marker = take(48);
      if (marker == block_marker) break;
      if (marker != end_marker || take(32) != stream_crc_) throw damaged_archive("bad bzip2 data");
      position_ = (position_ + 7) / 8 * 8;
      in_stream_ = false;
    }
    position_ -= 48;
    return true;
  }

  bool next_block() {
    if (!reach_block()) return false;
    guess_ahead();
    std::optional<Bzip2Block> block;
    if (!guesses_.empty() && guesses_.front().start == position_) {
      block = guesses_.front().block.get();
      guesses_.pop_front();
    }
    // The guess fails if a false marker cut its input short.
    if (!block) block = decode(position_, bzip2_max_packed);
    if (!block) throw damaged_archive("bad bzip2 data");
    block_ = std::move(*block);
    position_ = block_.end_bit;
    stream_crc_ = (stream_crc_ << 1U | stream_crc_ >> 31U) ^ block_.crc;
    used_ = 0;
    crc_ = 0;
    guess_ahead();
    return true;
  }

  // Expands runs here and not in the workers, since one block can grow to 45 MB.
  size_t expand() {
    const std::uint8_t* in = block_.runs.data() + used_;
    const std::uint8_t* const end = block_.runs.data() + block_.runs.size();
    std::uint8_t* out = output_.data();
    while (in < end && out < output_.data() + output_size) {
      // The number of bytes, up to five, that start no run of four.
      unsigned plain = 0;
      if (end - in >= 9) {
        std::uint64_t here = 0;
        std::uint64_t ahead = 0;
        std::memcpy(&here, in, 8);
        std::memcpy(&ahead, in + 1, 8);
        std::memcpy(out, &here, 8);
        std::uint64_t differ = le64toh(here ^ ahead);
        differ |= differ >> 8U | differ >> 16U;
        const std::uint64_t zeros = (differ - 0x0101010101010101) & ~differ & 0x8080808080;
        plain = zeros == 0 ? 5 : static_cast<unsigned>(__builtin_ctzll(zeros)) / 8;
      } else if (end - in < 4 || in[0] != in[1] || in[0] != in[2] || in[0] != in[3]) {
        *out = *in;
        plain = 1;
      }
      if (plain > 0) {
        in += plain;
        out += plain;
        continue;
      }
      if (end - in < 5) throw damaged_archive("bad bzip2 data");
      const size_t length = size_t{4} + in[4];
      for (size_t i = 0; i < length; i += 16) std::memset(out + i, in[0], 16);
      out += length;
      in += 5;
    }
    used_ = static_cast<size_t>(in - block_.runs.data());
    const auto filled = static_cast<size_t>(out - output_.data());
    crc_ = crc32_ieee(crc_, output_.data(), filled);
    if (in == end && crc_ != block_.crc)
      throw damaged_archive("a bzip2 block has the wrong checksum");
    return filled;
  }

  const Input& input_;
  size_t window_;
  std::uint64_t position_ = 0;  // In bits.
  bool in_stream_ = false;
  std::uint32_t stream_crc_ = 0;

  Bzip2Block block_;
  size_t used_ = 0;
  std::uint32_t crc_ = 0;
  Bytes output_ = Bytes(output_size + 512);

  std::uint64_t scanned_ = 0;
  std::deque<std::uint64_t> markers_;
  std::counting_semaphore<> turns_;
  std::mutex mutex_;
  std::vector<Bzip2BlockDecoder> idle_;
  std::deque<Guess> guesses_;  // Last, so that their threads end before the rest goes.
};

}  // namespace

Stream bzip2_stream(const Input& input, unsigned jobs) {
  return [decoder = std::make_shared<Decoder>(input, jobs)] { return decoder->next(); };
}

}  // namespace gpuenv
