#pragma once

#include <string>
#include <string_view>

#include "sys/files.hpp"

namespace gpuenv {

// Whether an address is http or https. Any other names a folder.
bool is_remote(std::string_view address);
// The folder of a plain path or a file: URL. Throws on any other scheme.
fs::path local_path(const std::string& address);

// In lower case. The second has the port only if the URL spells it.
std::string host_of(std::string_view url);
std::string host_and_port_of(std::string_view url);

// Escapes what Python's and Rust's URL parsers let pass in a user name or a password, such as the
// @ of a mail address, and libcurl's does not.
std::string escape_credentials(const std::string& url);
// The URL with these credentials in place of its own.
std::string with_credentials(const std::string& url, std::string_view user,
                             std::string_view password);

// An address fit to show: no user name, password, conda token or query.
std::string redact(std::string_view address);

// Adds one path element to an address, escaped, in front of any query.
std::string append_element(const std::string& address, std::string_view element);
// Resolves a page's link. The page's credentials go along only to its own scheme, host and port.
std::string follow_link(const std::string& page, const std::string& link);
std::string file_url(const fs::path& absolute);
std::string percent_decode(const std::string& text);

}  // namespace gpuenv
