#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"

namespace gpuenv {

Environment current_environment();
// An XDG base folder's "gpuenv": from `variable`, else `fallback` under HOME; empty without either.
fs::path xdg_folder(const Environment& environment, const std::string& variable,
                    const fs::path& fallback);
// The first executable of that name on PATH; empty if there is none.
fs::path find_program(const std::string& name, const Environment& environment);
// A time limit from a variable that holds seconds. Throws if it holds anything else.
std::chrono::seconds time_setting(const Environment& environment, const std::string& variable,
                                  unsigned fallback);

struct ChildResult {
  enum class End { exited, signalled, timed_out };
  End end = End::exited;
  int code = 0;  // The exit status or the signal.
  std::string out;
  std::string err;

  [[nodiscard]] bool ok() const { return end == End::exited && code == 0; }
};

// "crashed (Segmentation fault)", "gave no answer in time", "exited with status 3".
std::string describe_end(const ChildResult& result);

// The same, and the last line that it wrote, errors first.
std::string last_words(const ChildResult& result);

using Echo = std::function<void(std::string_view)>;

struct ChildOptions {
  Echo echo;  // Hears the child's output, of both kinds, as it comes.
  // For a child that must clean up: how long it has between SIGTERM and SIGKILL.
  std::chrono::milliseconds grace{0};
};

// Safe from any thread. Runs a program with no input and collects its output. Past the limit the
// child's process group is killed; a child stuck in a driver is left behind and not waited for.
ChildResult run_program(const Strings& command, const Environment& environment,
                        std::chrono::milliseconds limit, const ChildOptions& options = {});
// The same for a function in a forked child. The process must have no other threads.
ChildResult run_forked(const std::function<void()>& work, std::chrono::milliseconds limit,
                       const ChildOptions& options = {});
// For such a child: writes a line to its standard output at once.
void tell_parent(const std::string& line);

// Becomes the command, which is looked up on the given PATH. Returns errno if it cannot.
int exec_program(const Strings& command, const Environment& environment);

}  // namespace gpuenv
