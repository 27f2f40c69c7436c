#include "loader/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace gpuenv {

MappedFile::MappedFile(const fs::path& path) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!fd || ::fstat(fd.get(), &status_) != 0) {
    error_ = errno;
    return;
  }
  if (!S_ISREG(status_.st_mode) || status_.st_size == 0) return;
  const auto size = static_cast<size_t>(status_.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (start == MAP_FAILED) {
    error_ = errno;
    return;
  }
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

}  // namespace gpuenv
