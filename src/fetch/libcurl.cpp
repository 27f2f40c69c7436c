#include "fetch/libcurl.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "sys/shared_library.hpp"

namespace gpuenv {

AnyFunction* libcurl_function(const char* name) {
  static const SharedLibrary library(libcurl_is_bundled ? "gpuenv-libcurl.so.4" : "libcurl.so.4");
  if (AnyFunction* function = library ? library.function<AnyFunction>(name) : nullptr)
    return function;
  throw failure(
      "no_libcurl",
      library ? fmt::format("libcurl lacks {}", name) : "cannot load libcurl: " + library.error(),
      {"install libcurl 7.66 or later (libcurl4), or name a folder with --mirror"});
}

}  // namespace gpuenv
