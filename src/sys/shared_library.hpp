#pragma once

#include <string>

#include "sys/files.hpp"

namespace gpuenv {

// A library opened as a framework opens it. It is never closed: vendor libraries do not survive
// that, and only short-lived children open those.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& name);

  explicit operator bool() const { return handle_ != nullptr; }
  // The loader's words, if it did not open.
  [[nodiscard]] const std::string& error() const { return error_; }
  // The file that the loader chose, with links resolved.
  [[nodiscard]] fs::path file() const;

  // Calls a C function that returns a status. Gives `missing` if there is no such function.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto target = function<int(Arguments...)>(name);
    return target != nullptr ? target(arguments...) : missing;
  }

  // Null if there is no such function.
  template <typename Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(symbol(name));
  }

  static constexpr int missing = -1;

 private:
  void* symbol(const char* name) const;

  void* handle_;
  std::string error_;
};

}  // namespace gpuenv
