#pragma once

#include <string>
#include <string_view>

#include "sys/files.hpp"

namespace gpuenv {

// Whether an address is http or https. Any other names a folder.
bool is_remote(std::string_view address);
// The folder of a plain path or a file: URL. Throws on any other scheme.
fs::path local_path(const std::string& address);

// An address fit to show: no user name, password, conda token or query.
std::string redact(std::string_view address);

// Adds one path element to an address, escaped, in front of any query.
std::string append_element(const std::string& address, std::string_view element);
// Resolves a page's link. The page's credentials go along only to its own scheme, host and port.
std::string follow_link(const std::string& page, const std::string& link);
std::string percent_decode(const std::string& text);

}  // namespace gpuenv
