#pragma once

// The proxy and the CA certificates for a request, from a client's settings and the variables.

#include "fetch/location.hpp"

namespace gpuenv {

// The variables that name a CA bundle: requests' (so pip's and conda's), curl's, and OpenSSL's.
const Strings& ca_variables();

// The CA files and folders to try in turn; an empty name stands for libcurl's own. The clients
// rank these settings differently, so a server is accepted if any one of them vouches for it.
Strings ca_bundles(const Access& access, const Environment& environment);

// What is absent is left to libcurl, which reads the lower-case variables itself.
struct Proxy {
  std::optional<std::string> address;  // Empty for a direct connection.
  std::optional<std::string> except;   // In the form of no_proxy.
};

Proxy proxy_for(const std::string& url, const Access& access, const Environment& environment);

}  // namespace gpuenv
