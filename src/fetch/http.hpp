#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "fetch/location.hpp"

namespace gpuenv {

struct HttpRequest {
  std::string url;
  const Location& location;
  const Environment& environment;
  std::string accept = "*/*";
  std::uint64_t offset = 0;  // The body's bytes before this are not wanted.
  const std::atomic<bool>* cancelled = nullptr;
};

struct HttpResponse {
  std::string url;  // After redirects.
  std::string content_type;
};

using ByteSink = std::function<void(std::string_view)>;

// Gets a URL and hands its body to `sink`, each byte once, which may throw to stop. A cut or
// stalled transfer goes on by Range; a server that ignores that is read from the start, and the
// known bytes are dropped. A 5xx or a 429 is tried again after a growing pause, or after
// Retry-After. Proxies, .netrc and the CA variables work as in the curl program.
//
// Throws an error whose code is "not_found", "access_denied" or "download_failed".
HttpResponse http_get(const HttpRequest& request, const ByteSink& sink);

}  // namespace gpuenv
