#pragma once

// Reads a zip file from its directory, so that only the members of interest are decoded. The
// format is that of PKWARE's APPNOTE.TXT.

#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "loader/extent.hpp"

namespace gpuenv {

struct ZipMember {
  std::string name;
  bool deflated = false;
  Extent packed;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
};

// The wanted members. Throws `bad_wheel` if the file is no sound zip file, or is past a limit.
std::vector<ZipMember> zip_members(const Input& zip,
                                   const std::function<bool(std::string_view name)>& wanted);

Error bad_wheel(std::string_view cause);

}  // namespace gpuenv
