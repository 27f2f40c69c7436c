#include "archive/bzip2_block.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace gpuenv {
namespace {

constexpr size_t max_length = 900'000;
constexpr unsigned max_code = 20;
constexpr unsigned quick_bits = 11;
constexpr unsigned group_size = 50;

class BitReader {
 public:
  BitReader(std::span<const std::uint8_t> padded, size_t bit)
      : data_(padded.data()), bit_(bit), end_((padded.size() - bzip2_padding) * 8) {}

  // At least 56 bits, from the top.
  [[nodiscard]] std::uint64_t peek() const {
    std::uint64_t word = 0;
    std::memcpy(&word, data_ + bit_ / 8, sizeof word);
    return be64toh(word) << (bit_ % 8);
  }
  void skip(unsigned count) { bit_ += count; }
  std::uint32_t take(unsigned count) {
    const auto value = static_cast<std::uint32_t>(peek() >> (64 - count));
    bit_ += count;
    return value;
  }
  // Every loop tests this before it can have read through the padding.
  [[nodiscard]] bool overrun() const { return bit_ > end_; }
  [[nodiscard]] size_t position() const { return bit_; }

 private:
  const std::uint8_t* data_;
  size_t bit_;
  size_t end_;
};

// A canonical Huffman code. An entry is a symbol above five bits of length; 0 is "no short code".
class Code {
 public:
  bool read(BitReader& bits, unsigned symbols) {
    std::array<std::uint8_t, 258> lengths{};
    unsigned length = bits.take(5);
    for (unsigned symbol = 0; symbol < symbols; ++symbol) {
      for (;; length += bits.take(1) == 0 ? 1U : ~0U) {
        if (length < 1 || length > max_code || bits.overrun()) return false;
        if (bits.take(1) == 0) break;
      }
      lengths[symbol] = static_cast<std::uint8_t>(length);
    }
    std::uint32_t next = 0;  // The next code, left-aligned in max_code bits.
    std::uint16_t rank = 0;
    for (length = 1; length <= max_code; ++length) {
      first_rank_[length] = rank;
      for (unsigned symbol = 0; symbol < symbols; ++symbol) {
        // An unused table may have more codes than fit; those can never be read.
        if (lengths[symbol] != length || next >= (1U << max_code)) continue;
        by_rank_[rank++] = static_cast<std::uint16_t>(symbol);
        if (length <= quick_bits) {
          std::fill_n(&quick_[next >> (max_code - quick_bits)], 1U << (quick_bits - length),
                      symbol << 5U | length);
        }
        next += 1U << (max_code - length);
      }
      limit_[length] = next;
    }
    return true;
  }

  // The entry for the bits at the top of `word`; 0 if they are no code.
  [[nodiscard]] unsigned look_up(std::uint64_t word) const {
    if (const unsigned entry = quick_[word >> (64 - quick_bits)]) return entry;
    const auto code = static_cast<std::uint32_t>(word >> (64 - max_code));
    for (unsigned length = quick_bits + 1; length <= max_code; ++length) {
      if (code >= limit_[length]) continue;
      const unsigned symbol =
          by_rank_[first_rank_[length] + ((code - limit_[length - 1]) >> (max_code - length))];
      return symbol << 5U | length;
    }
    return 0;
  }

 private:
  std::array<std::uint16_t, 1U << quick_bits> quick_{};
  std::array<std::uint32_t, max_code + 1> limit_{};
  std::array<std::uint16_t, max_code + 1> first_rank_{};
  std::array<std::uint16_t, 258> by_rank_{};
};

struct alignas(16) Recency {
  std::array<std::uint8_t, 256> order{};

  std::uint8_t move_to_front(unsigned index) {
    const std::uint8_t byte = order[index];
#ifdef __SSE2__
    auto* chunk = reinterpret_cast<__m128i*>(order.data());
    __m128i carry = _mm_cvtsi32_si128(byte);
    for (const __m128i* last = chunk + index / 16; chunk != last; ++chunk) {
      const __m128i old = *chunk;
      *chunk = _mm_or_si128(_mm_slli_si128(old, 1), carry);
      carry = _mm_srli_si128(old, 15);
    }
    const __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m128i stays = _mm_cmpgt_epi8(places, _mm_set1_epi8(static_cast<char>(index % 16)));
    const __m128i moved = _mm_or_si128(_mm_slli_si128(*chunk, 1), carry);
    *chunk = _mm_or_si128(_mm_and_si128(stays, *chunk), _mm_andnot_si128(stays, moved));
#else
    std::memmove(&order[1], order.data(), index);
    order[0] = byte;
#endif
    return byte;
  }
};

struct Tables {
  Recency recency;
  unsigned symbols = 2;  // Two for runs, one for each byte but the first, and one for the end.
  std::vector<std::uint8_t> selectors;
  std::array<Code, 6> codes;
};

bool read_tables(BitReader& bits, Tables& tables) {
  const std::uint32_t sixteens = bits.take(16);
  for (unsigned high = 0; high < 16; ++high) {
    const std::uint32_t used = (sixteens >> (15 - high) & 1U) != 0 ? bits.take(16) : 0;
    for (unsigned low = 0; low < 16; ++low) {
      if ((used >> (15 - low) & 1U) != 0)
        tables.recency.order[tables.symbols++ - 2] = static_cast<std::uint8_t>(high * 16 + low);
    }
  }
  const unsigned groups = bits.take(3);
  tables.selectors.resize(bits.take(15));
  if (tables.symbols == 2 || groups < 2 || groups > 6) return false;
  Recency recent;
  std::iota(recent.order.begin(), recent.order.end(), 0);
  for (std::uint8_t& selector : tables.selectors) {
    unsigned index = 0;
    while (index < groups && bits.take(1) == 1) ++index;
    if (index == groups || bits.overrun()) return false;
    selector = recent.move_to_front(index);
  }
  return std::all_of(tables.codes.begin(), tables.codes.begin() + groups,
                     [&](Code& code) { return code.read(bits, tables.symbols); });
}

// Undoes the Huffman, zero-run and move-to-front steps. Returns the length; 0 for bad data. `out`
// has 16 spare bytes, so that a short run takes one store.
size_t read_symbols(BitReader& reader, Tables& tables, std::uint8_t* out) {
  BitReader bits = reader;  // A local copy stays in registers across the stores.
  const unsigned end_symbol = tables.symbols - 1;
  std::uint8_t front = tables.recency.order[0];
  size_t length = 0;
  size_t run = 0;
  unsigned weight = 0;
  for (const std::uint8_t selector : tables.selectors) {
    if (bits.overrun()) return 0;
    const Code& code = tables.codes[selector];
    for (unsigned i = 0; i < group_size; ++i) {
      const unsigned entry = code.look_up(bits.peek());
      const unsigned symbol = entry >> 5U;
      bits.skip(entry & 31U);
      if (symbol < 2) {
        if (entry == 0 || weight > 20) return 0;
        run += size_t{symbol + 1} << weight++;
        continue;
      }
      if (length + run + (symbol == end_symbol ? 0 : 1) > max_length) return 0;
      std::memset(out + length, front, 16);
      if (run > 16) std::memset(out + length, front, run);
      length += run;
      run = weight = 0;
      if (symbol == end_symbol) {
        reader = bits;
        return bits.overrun() ? 0 : length;
      }
      out[length++] = front = tables.recency.move_to_front(symbol - 1);
    }
  }
  return 0;
}

}  // namespace

std::optional<Bzip2Block> Bzip2BlockDecoder::decode(std::span<const std::uint8_t> padded_input,
                                                    size_t start_bit) {
  BitReader bits(padded_input, start_bit);
  if (bits.overrun()) return std::nullopt;
  Bzip2Block block{.crc = bits.take(32)};
  const bool randomised = bits.take(1) == 1;  // No encoder has set this since 1999.
  const std::uint32_t origin = bits.take(24);
  Tables tables;
  if (randomised || !read_tables(bits, tables)) return std::nullopt;
  sorted_.resize(max_length + 16);
  const size_t length = read_symbols(bits, tables, sorted_.data());
  if (origin >= length) return std::nullopt;
  unsort(length, origin, block.runs);
  block.end_bit = bits.position();
  return block;
}

}  // namespace gpuenv
