#include "base/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace gpuenv {

Error::Error(Exit exit, std::string code, const std::string& message,
             std::vector<std::string> hints)
    : std::runtime_error(message), exit_(exit), code_(std::move(code)), hints_(std::move(hints)) {}

Error Error::within(std::string_view context) const {
  return {exit_, code_, fmt::format("{}: {}", context, what()), hints_};
}

Error Error::with_hint(std::string hint) const {
  Error copy = *this;
  copy.hints_.push_back(std::move(hint));
  return copy;
}

Error failure(std::string code, const std::string& message, std::vector<std::string> hints) {
  return {Exit::failed, std::move(code), message, std::move(hints)};
}

Error bad_input(std::string code, const std::string& message, std::vector<std::string> hints) {
  return {Exit::bad_input, std::move(code), message, std::move(hints)};
}

Error os_failure(int error_number, std::string_view action) {
  const std::string message =
      fmt::format("cannot {}: {}", action, std::generic_category().message(error_number));
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return failure("no_space", message,
                     {"free some space, or put --prefix or GPUENV_CACHE_DIR on a larger disk"});
    case EACCES:
    case EPERM:
    case EROFS:
      return failure("permission_denied", message,
                     {"check the permissions, or choose a place that you own; no root is needed"});
    default:
      return failure("io_error", message);
  }
}

}  // namespace gpuenv
