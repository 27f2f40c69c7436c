#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace gpuenv {

// The process's exit codes. They are released: none may change its meaning.
enum class Exit { ok = 0, failed = 1, bad_input = 2, no_plan = 3, no_gpu = 4 };

// The one exception type. `code` is a stable word for programs; `hints` say what to do.
class Error : public std::runtime_error {
 public:
  Error(Exit exit, std::string code, const std::string& message, std::vector<std::string> hints);

  [[nodiscard]] Exit exit() const { return exit_; }
  [[nodiscard]] const std::string& code() const { return code_; }
  [[nodiscard]] const std::vector<std::string>& hints() const { return hints_; }

  // The same error with "context: " in front of its message.
  [[nodiscard]] Error within(std::string_view context) const;
  [[nodiscard]] Error with_hint(std::string hint) const;

 private:
  Exit exit_;
  std::string code_;
  std::vector<std::string> hints_;
};

Error failure(std::string code, const std::string& message, std::vector<std::string> hints = {});
Error bad_input(std::string code, const std::string& message, std::vector<std::string> hints = {});

// A failed system call, as "cannot <action>: <reason>", with the usual remedy for that errno.
Error os_failure(int error_number, std::string_view action);

}  // namespace gpuenv
