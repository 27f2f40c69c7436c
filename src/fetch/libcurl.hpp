#pragma once

// libcurl is opened when first needed. Linking it, and the thirty libraries that it needs, would
// more than double the time that every command takes to start.

#include <curl/curl.h>

namespace gpuenv {

// The portable packages bring their own, which knows nothing of the machine's CA certificates.
constexpr bool libcurl_is_bundled = GPUENV_BUNDLED != 0;

// Throws if libcurl, or this function of it, is absent.
using AnyFunction = void();
AnyFunction* libcurl_function(const char* name);

}  // namespace gpuenv

// The function of this name, with the type that curl.h declares.
#define LIBCURL(name)                                                                          \
  ([] {                                                                                        \
    static const auto function = reinterpret_cast<decltype(&(name))>(libcurl_function(#name)); \
    return function;                                                                           \
  }())
