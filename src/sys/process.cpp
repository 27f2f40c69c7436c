#include "sys/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/error.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t max_output = size_t{4} << 20U;

// The argument and environment arrays of exec, built before a fork.
class ExecArrays {
 public:
  ExecArrays(Strings command, const Environment& environment) : command_(std::move(command)) {
    for (const auto& [name, value] : environment) variables_.push_back(name + '=' += value);
    for (std::string& word : command_) argv_.push_back(word.data());
    for (std::string& variable : variables_) envp_.push_back(variable.data());
    argv_.push_back(nullptr);
    envp_.push_back(nullptr);
  }

  int exec() {
    char** earlier = std::exchange(environ, envp_.data());  // execvp searches environ's PATH.
    ::execvp(argv_[0], argv_.data());
    environ = earlier;
    return errno;
  }

 private:
  Strings command_;
  Strings variables_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
};

struct Pipe {
  Fd read;
  Fd write;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw os_failure(errno, "create a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

[[noreturn]] void be_child(const std::function<void()>& work, int out, int err, int death_signal) {
  ::setpgid(0, 0);
  // A killed gpuenv must not leave a child that goes on changing files.
  ::prctl(PR_SET_PDEATHSIG, death_signal);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(out, STDOUT_FILENO);
  ::dup2(err, STDERR_FILENO);
  try {
    work();
  } catch (...) {
    ::_exit(1);
  }
  ::_exit(0);  // A driver's exit handlers can hang.
}

// Reads what is ready, waiting up to `wait_ms` for it. A stream's descriptor is -1 once it ends.
bool pump(std::array<pollfd, 2>& streams, ChildResult& result, int wait_ms, const Echo& echo) {
  if (::poll(streams.data(), streams.size(), wait_ms) <= 0) return false;
  for (pollfd& stream : streams) {
    if (stream.revents == 0) continue;
    std::array<char, 16384> buffer{};
    const ssize_t count = ::read(stream.fd, buffer.data(), buffer.size());
    std::string& text = &stream == streams.data() ? result.out : result.err;
    if (count <= 0) stream.fd = -1;
    if (count > 0 && echo) echo({buffer.data(), static_cast<size_t>(count)});
    if (count > 0 && text.size() < max_output)
      text.append(buffer.data(), static_cast<size_t>(count));
  }
  return true;
}

void kill_group(pid_t child, std::chrono::milliseconds grace) {
  if (grace > 0ms) ::kill(-child, SIGTERM);
  for (const auto end = Clock::now() + grace; Clock::now() < end;) {
    if (::waitpid(child, nullptr, WNOHANG) != 0) return;
    std::this_thread::sleep_for(5ms);
  }
  ::kill(-child, SIGKILL);
  ::kill(child, SIGKILL);
  for (int i = 0; i < 20 && ::waitpid(child, nullptr, WNOHANG) == 0; ++i) {
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) continue;
    environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

fs::path xdg_folder(const Environment& environment, const std::string& variable,
                    const fs::path& fallback) {
  const fs::path base = value_of(environment, variable);
  if (base.is_absolute()) return base / "gpuenv";
  const fs::path home = value_of(environment, "HOME");
  return home.empty() ? fs::path() : home / fallback / "gpuenv";
}

fs::path find_program(const std::string& name, const Environment& environment) {
  for (const std::string& folder : split(value_of(environment, "PATH"), ':')) {
    fs::path path = fs::path(folder) / name;
    if (path.is_absolute() && is_file(path) && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

std::chrono::seconds time_setting(const Environment& environment, const std::string& variable,
                                  unsigned fallback) {
  const std::string text = value_of(environment, variable);
  const auto seconds = text.empty() ? fallback : parse_unsigned(text).value_or(0);
  if (seconds == 0 || seconds > 86400) {
    throw bad_input("bad_setting", fmt::format("{} is '{}'", variable, text),
                    {"set it to a whole number of seconds, from 1 to 86400"});
  }
  return std::chrono::seconds(seconds);
}

std::string describe_end(const ChildResult& result) {
  if (result.end == ChildResult::End::timed_out) return "gave no answer in time";
  if (result.end == ChildResult::End::signalled) {
    return fmt::format("crashed ({})", ::strsignal(result.code));
  }
  return fmt::format("exited with status {}", result.code);
}

std::string last_words(const ChildResult& result) {
  const Strings lines = split(trim(trim(result.err).empty() ? result.out : result.err), '\n');
  if (lines.empty()) return describe_end(result);
  return fmt::format("{}: {}", describe_end(result), trim(lines.back()).substr(0, 400));
}

ChildResult run_forked(const std::function<void()>& work, std::chrono::milliseconds limit,
                       const ChildOptions& options) {
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  // Where the parent ignores this signal, the kernel throws a child's exit status away.
  (void)std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = ::fork();
  if (child < 0) throw os_failure(errno, "start a process");
  if (child == 0)
    be_child(work, out.write.get(), err.write.get(), options.grace > 0ms ? SIGTERM : SIGKILL);
  out.write = Fd();
  err.write = Fd();

  ChildResult result;
  std::array<pollfd, 2> streams{pollfd{out.read.get(), POLLIN, 0}, {err.read.get(), POLLIN, 0}};
  const auto deadline = Clock::now() + limit;
  int status = 0;
  while (true) {
    const pid_t ended = ::waitpid(child, &status, WNOHANG);
    if (ended == child) break;
    if (ended < 0) throw os_failure(errno, "wait for a process");
    if (interrupted() || Clock::now() > deadline) {
      kill_group(child, options.grace);
      throw_if_interrupted();
      result.end = ChildResult::End::timed_out;
      return result;
    }
    if (streams[0].fd < 0 && streams[1].fd < 0) {
      std::this_thread::sleep_for(100us);
    } else {
      pump(streams, result, 50, options.echo);
    }
  }
  while (Clock::now() < deadline && pump(streams, result, 0, options.echo)) continue;
  result.end = WIFSIGNALED(status) ? ChildResult::End::signalled : ChildResult::End::exited;
  result.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
  return result;
}

ChildResult run_program(const Strings& command, const Environment& environment,
                        std::chrono::milliseconds limit, const ChildOptions& options) {
  ExecArrays arrays(command, environment);
  return run_forked([&] { ::_exit(arrays.exec() == ENOENT ? 127 : 126); }, limit, options);
}

void tell_parent(const std::string& line) {
  const std::string text = line + "\n";
  if (::write(STDOUT_FILENO, text.data(), text.size()) < 0) ::_exit(1);
}

int exec_program(const Strings& command, const Environment& environment) {
  return ExecArrays(command, environment).exec();
}

}  // namespace gpuenv
