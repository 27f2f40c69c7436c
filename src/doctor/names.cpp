#include "doctor/names.hpp"

#include <fnmatch.h>

namespace gpuenv {

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string stem_of(std::string_view path) {
  std::string stem = file_name(path);
  stem = stem.substr(0, stem.find(".so"));
  // auditwheel adds eight hexadecimal digits to the libraries that it bundles.
  const size_t dash = stem.rfind('-');
  if (dash != std::string::npos && stem.size() - dash == 9 &&
      stem.find_first_not_of("0123456789abcdef", dash + 1) == std::string::npos)
    stem.erase(dash);
  return stem;
}

bool matches_any(const Strings& patterns, const std::string& text) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
  });
}

Strings glob_files(const fs::path& folder, const std::string& pattern) {
  Strings paths{folder};
  for (const std::string& part : split(pattern, '/')) {
    Strings next;
    for (const fs::path parent : paths) {
      if (part.find_first_of("*?[") == std::string::npos) {
        if (name_taken(parent / part)) next.push_back(parent / part);
        continue;
      }
      for (const std::string& name : list_folder(parent)) {
        if (matches_any({part}, name)) next.push_back(parent / name);
      }
    }
    paths = std::move(next);
  }
  return paths;
}

}  // namespace gpuenv
