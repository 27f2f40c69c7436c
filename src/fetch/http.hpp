#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "fetch/location.hpp"

namespace gpuenv {

struct HttpResponse {
  std::string url;  // After redirects.
  std::string content_type;
};

using ByteSink = std::function<void(std::string_view)>;

// Gets a URL and hands its body to `sink`, which may throw to stop. Proxies, .netrc and the CA
// variables work as in the curl program. Throws an error whose code is "not_found",
// "access_denied", "download_failed", or "download_interrupted" for a fault that may pass.
HttpResponse http_get(const std::string& url, const Location& location,
                      const Environment& environment, const std::string& accept,
                      const ByteSink& sink);

}  // namespace gpuenv
