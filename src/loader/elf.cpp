#include "loader/elf.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "loader/image.hpp"
#include "loader/mapped_file.hpp"

namespace gpuenv {

std::optional<ElfFacts> read_elf(const fs::path& path) {
  const MappedFile file(path);
  const Image image = parse_image(file.bytes());
  if (!image.defect.empty()) return std::nullopt;
  ElfFacts facts{.soname = std::string(image.soname),
                 .needed = {image.needed.begin(), image.needed.end()}};
  if (image.machine == EM_X86_64) facts.arch = "x86_64";
  if (image.machine == EM_AARCH64) facts.arch = "aarch64";
  return facts;
}

bool overwrite_rpath(const fs::path& path, const std::string& rpath) {
  const MappedFile file(path);
  const std::string_view old = parse_image(file.bytes()).written_rpath;
  if (old.empty() || old.size() < rpath.size()) return false;
  const Fd fd(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!fd ||
      ::pwrite(fd.get(), rpath.c_str(), rpath.size() + 1, old.data() - file.bytes().data()) < 0)
    throw os_failure(errno, "write " + path.string());
  return true;
}

}  // namespace gpuenv
