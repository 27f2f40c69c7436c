// Preloaded into gpuenv, this makes the operating system fail on cue.
//
//   OS_KILL_AT=N    SIGKILL just before the Nth rename, link or symbolic link
//   OS_STOP_AT=N    the same, counting every call that changes the disk
//   OS_FULL_AT=N    from the Nth call that takes disk space on, each gives ENOSPC
//   OS_NO_LOCKS=1   flock gives ENOLCK, as on some network file systems
//   OS_LOG=FILE     lists every fsync and rename

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "faults.hpp"

namespace {

#define REAL(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name))

bool reached(const char* variable, std::atomic<int>& count) {
  const int at = standin::number(standin::setting(variable));
  return at > 0 && ++count >= at;
}

void count_change() {
  static std::atomic<int> count;
  if (reached("OS_STOP_AT", count)) (void)std::raise(SIGKILL);
}

bool full() {
  count_change();
  static std::atomic<int> count;
  if (!reached("OS_FULL_AT", count)) return false;
  errno = ENOSPC;
  return true;
}

bool commit_fails() {
  static std::atomic<int> count;
  if (reached("OS_KILL_AT", count)) (void)std::raise(SIGKILL);
  return full();
}

void log(const char* call, const char* first, const char* second) {
  const int fd = ::open(standin::setting("OS_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  if (fd < 0) return;
  ::dprintf(fd, "%s\t%s\t%s\n", call, first, second);
  ::close(fd);
}

}  // namespace

// glibc's headers give the parameters reserved names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int rename(const char* from, const char* to) noexcept {
  log("rename", from, to);
  return commit_fails() ? -1 : REAL(rename)(from, to);
}
int link(const char* from, const char* to) noexcept {
  return commit_fails() ? -1 : REAL(link)(from, to);
}
int symlink(const char* from, const char* to) noexcept {
  return commit_fails() ? -1 : REAL(symlink)(from, to);
}

// A sanitizer makes sure of its reports' folder before it lets anything else be called.
int mkdir(const char* path, mode_t mode) noexcept {
  const bool exists = ::syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
  return !exists && full() ? -1 : static_cast<int>(::syscall(SYS_mkdirat, AT_FDCWD, path, mode));
}

int unlink(const char* path) noexcept {
  count_change();
  return REAL(unlink)(path);
}
int rmdir(const char* path) noexcept {
  count_change();
  return REAL(rmdir)(path);
}

ssize_t write(int fd, const void* bytes, size_t size) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && full()
             ? -1
             : REAL(write)(fd, bytes, size);
}

int fsync(int fd) {
  std::array<char, 64> name{};
  std::array<char, 4096> path{};
  (void)std::snprintf(name.data(), name.size(), "/proc/self/fd/%d", fd);
  if (::readlink(name.data(), path.data(), path.size() - 1) > 0) log("fsync", path.data(), "");
  return full() ? -1 : REAL(fsync)(fd);
}

int faulty_flock(int fd, int operation) __asm__("flock");
int faulty_flock(int fd, int operation) {
  if (*standin::setting("OS_NO_LOCKS") == '\0')
    return reinterpret_cast<int (*)(int, int)>(::dlsym(RTLD_NEXT, "flock"))(fd, operation);
  errno = ENOLCK;
  return -1;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
