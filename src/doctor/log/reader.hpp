#pragma once

// Finds known messages in a log of any size, in linear time and bounded memory.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "doctor/data.hpp"

namespace gpuenv {

// One message. Repeats with the same fields are left out.
struct Hit {
  const Signature* signature = nullptr;
  std::map<std::string, std::string> fields;
  std::uint64_t line = 0;
  std::string text;
  bool cut = false;  // The message came in too many forms, so later ones were not read.
};

using Hits = std::vector<Hit>;

// Fills a buffer and returns how much it wrote; 0 at the end.
using ReadBytes = std::function<size_t(char* buffer, size_t size)>;

class LogReader {
 public:
  explicit LogReader(const DoctorData& doctor_data);
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;
  ~LogReader();

  // In the order of their lines. Throws on input that is empty or no text.
  [[nodiscard]] Hits read(const ReadBytes& source) const;

 private:
  struct Patterns;
  std::unique_ptr<Patterns> patterns_;
};

}  // namespace gpuenv
