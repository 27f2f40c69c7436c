// The `python` of a synced environment. It edits the variables as activation would, and becomes the
// real interpreter. The loader reads its path only at a program's start, so nothing inside Python
// could do that. It is built into gpuenv, and uses the C library alone.
//
// prefix/environment.hpp describes the files that it reads.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void set_joined(const char* name, const char* first, const char* separator, const char* second) {
  char* value = nullptr;
  if (::asprintf(&value, "%s%s%s", first, separator, second) >= 0) ::setenv(name, value, 1);
  std::free(value);
}

unsigned long driver_branch() {
  std::array<char, 32> text{};
  const int file = ::open("/sys/module/nvidia/version", O_RDONLY | O_CLOEXEC);
  return file >= 0 && ::read(file, text.data(), text.size() - 1) > 0
             ? std::strtoul(text.data(), nullptr, 10)
             : 0;
}

// Python's children come through here again, so no edit is made twice.
void edit(char kind, const char* name, const char* value) {
  const char* old = std::getenv(name);
  if (kind == 's' || old == nullptr || (*old == '\0' && kind != 'd')) {
    ::setenv(name, value, 1);
  } else if (kind == 'p') {
    const size_t length = std::strlen(value);
    if (std::strncmp(old, value, length) != 0 || (old[length] != ':' && old[length] != '\0'))
      set_joined(name, value, ":", old);
  } else if (kind == 'f' && *old == '-' && std::strstr(old, value) == nullptr) {
    set_joined(name, old, " ", value);
  }
}

void edit_as_listed(const char* path) {
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  const off_t size = file < 0 ? 0 : ::lseek(file, 0, SEEK_END);
  if (size <= 0) return;
  const void* bytes = ::mmap(nullptr, static_cast<size_t>(size), PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) return;
  const char* next = static_cast<const char*>(bytes);
  const char* const end = next + size;
  while (next < end && end[-1] == '\0') {
    std::array<const char*, 5> fields{};
    for (const char*& field : fields) {
      if (next == end) return;
      field = next;
      next += std::strlen(next) + 1;
    }
    const unsigned long branch = std::strtoul(fields[3], nullptr, 10);
    edit(*fields[0], fields[1], branch != 0 && driver_branch() >= branch ? fields[4] : fields[2]);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  std::array<char, PATH_MAX + 32> path{};
  char* name = ::readlink("/proc/self/exe", path.data(), PATH_MAX) > 0
                   ? std::strrchr(path.data(), '/')
                   : nullptr;
  if (name != nullptr) {
    (void)std::snprintf(name, 32, "/../../../../gpu/launch");
    if (std::getenv("_GPUENV_STAGED") == nullptr) edit_as_listed(path.data());
    (void)std::snprintf(name, 32, "/../libexec/python");
    ::execv(path.data(), arguments);
  }
  (void)std::fprintf(stderr,
                     "error: cannot start this environment's Python: %s\n"
                     "  hint: run gpuenv sync in its project\n",
                     std::strerror(errno));
  return 127;
}
