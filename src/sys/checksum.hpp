#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sys/files.hpp"

namespace gpuenv {

// XXH3: it finds damage at the speed of memory, and is no defence against an attacker.
class Checksum {
 public:
  Checksum();
  void update(std::string_view bytes);
  [[nodiscard]] std::string finish() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

std::string checksum_of(const fs::path& file);

}  // namespace gpuenv
