#pragma once

// Calls into vendors' libraries. Only the self-test's children use this. They free nothing: they
// live for one check, and a clean-up is one more thing that can hang.

#include <string>

#include "base/error.hpp"
#include "selftest/api.hpp"
#include "sys/shared_library.hpp"

namespace gpuenv {

// A call that gave an error.
class CallError : public Error {
 public:
  CallError(const std::string& call, std::string_view cause, int status, bool busy);

  std::string call;  // "cuInit gave error 34"
  int status;
  bool busy;  // The error says that the GPU is full or taken, which is no fault of the prefix.
};

class Vendor {
 public:
  // The driver's error numbers have a meaning that can be explained.
  enum class Kind { library, driver };

  // Throws if it does not open.
  explicit Vendor(const std::string& soname, Kind kind = Kind::library);

  template <typename Signature>
  [[nodiscard]] bool has(api::Function<Signature> function) const {
    return library_.function<Signature>(function.name) != nullptr;
  }

  // The function's status. Throws if there is no such function.
  template <typename... Parameters>
  [[nodiscard]] int status(api::Function<int(Parameters...)> function,
                           std::type_identity_t<Parameters>... arguments) const {
    auto* target = library_.function<int(Parameters...)>(function.name);
    if (target == nullptr) fail_missing(function.name);
    return target(arguments...);
  }

  // Throws unless the function succeeds.
  template <typename... Parameters>
  void operator()(api::Function<int(Parameters...)> function,
                  std::type_identity_t<Parameters>... arguments) const {
    if (const int code = status(function, arguments...)) fail(function.name, code);
  }

  // Calls a function whose first parameter receives a new handle.
  template <typename... Parameters>
  [[nodiscard]] void* create(api::Function<int(void**, Parameters...)> function,
                             std::type_identity_t<Parameters>... arguments) const {
    void* handle = nullptr;
    (*this)(function, &handle, arguments...);
    return handle;
  }

  [[noreturn]] void fail(const char* function, int code) const;

 private:
  [[noreturn]] void fail_missing(const char* function) const;

  SharedLibrary library_;
  std::string soname_;
  Kind kind_;
};

}  // namespace gpuenv
