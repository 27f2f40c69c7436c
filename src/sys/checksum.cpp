#include "sys/checksum.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace gpuenv {
namespace {

XXH3_state_t* as_state(void* state) { return static_cast<XXH3_state_t*>(state); }

}  // namespace

Checksum::Checksum()
    : state_(XXH3_createState(), [](void* state) { XXH3_freeState(as_state(state)); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(as_state(state_.get()));
}

void Checksum::update(std::string_view bytes) {
  XXH3_64bits_update(as_state(state_.get()), bytes.data(), bytes.size());
}

std::string Checksum::finish() const {
  return fmt::format("{:016x}", XXH3_64bits_digest(as_state(state_.get())));
}

std::string checksum_of(const fs::path& file) {
  Checksum checksum;
  read_in_pieces(file, [&](std::string_view bytes) { checksum.update(bytes); });
  return checksum.finish();
}

}  // namespace gpuenv
