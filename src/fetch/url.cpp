#include "fetch/url.hpp"

#include <fmt/core.h>

#include <cctype>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/libcurl.hpp"

namespace gpuenv {
namespace {

using CurlText = std::unique_ptr<char, void (*)(void*)>;

class Url {
 public:
  explicit Url(const std::string& text) { set(CURLUPART_URL, text); }

  // Setting a relative URL resolves it against the present one.
  void set(CURLUPart part, const std::string& text) {
    if (LIBCURL(curl_url_set)(handle_.get(), part, text.c_str(), 0) != CURLUE_OK) {
      throw failure("bad_url", fmt::format("'{}' is not a valid URL", redact(text)),
                    {"gpuenv apply --dry-run shows which setting each address comes from"});
    }
  }

  void clear(CURLUPart part) { LIBCURL(curl_url_set)(handle_.get(), part, nullptr, 0); }

  [[nodiscard]] std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    LIBCURL(curl_url_get)(handle_.get(), part, &text, flags);
    const CurlText owner(text, LIBCURL(curl_free));
    return text == nullptr ? "" : text;
  }

  [[nodiscard]] Strings origin() const {
    return {get(CURLUPART_SCHEME), lower(get(CURLUPART_HOST)),
            get(CURLUPART_PORT, CURLU_DEFAULT_PORT)};
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{LIBCURL(curl_url)(), LIBCURL(curl_url_cleanup)};
};

// "scheme://" "user:password" "host:port" "/path?query", with no @ between the second and third.
struct Pieces {
  std::string scheme;
  std::string credentials;
  std::string host_and_port;
  std::string rest;

  explicit Pieces(std::string_view url) {
    const size_t mark = url.find("://");
    const size_t start = mark == std::string_view::npos ? 0 : mark + 3;
    const std::string_view authority = url.substr(start, url.find_first_of("/?#", start) - start);
    const size_t at = authority.rfind('@');
    scheme = url.substr(0, start);
    if (at != std::string_view::npos) credentials = authority.substr(0, at);
    host_and_port = authority.substr(at + 1);
    rest = url.substr(start + authority.size());
  }

  [[nodiscard]] std::string with(const std::string& other_credentials) const {
    return scheme + other_credentials + "@" + host_and_port + rest;
  }
};

std::string percent_encode(std::string_view text, std::string_view also_plain) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain =
        std::isalnum(byte) != 0 || has(std::string_view("-._~"), c) || has(also_plain, c);
    result += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return result;
}

}  // namespace

bool is_remote(std::string_view address) {
  const std::string start = lower(address.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

fs::path local_path(const std::string& address) {
  if (address.starts_with("file://")) {
    return percent_decode(address.substr(std::min(address.find('/', 7), address.size())));
  }
  if (contains(address, "://")) {
    throw bad_input("bad_url", fmt::format("cannot download from {}", redact(address)),
                    {"use an http or https URL, or a folder"});
  }
  return address;
}

std::string host_and_port_of(std::string_view url) { return lower(Pieces(url).host_and_port); }

std::string host_of(std::string_view url) {
  const std::string host = host_and_port_of(url);
  return host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
}

std::string escape_credentials(const std::string& url) {
  const Pieces pieces(url);
  return pieces.credentials.empty() ? url : pieces.with(percent_encode(pieces.credentials, ":%"));
}

std::string with_credentials(const std::string& url, std::string_view user,
                             std::string_view password) {
  return Pieces(url).with(percent_encode(user, "") + ":" + percent_encode(password, ""));
}

std::string redact(std::string_view address) {
  const size_t scheme_end = address.find("://");
  if (scheme_end == std::string_view::npos) {
    // A URL whose scheme was forgotten or mistyped is taken for a folder.
    const size_t at = address.rfind('@');
    const bool secret = at != std::string_view::npos && address.find(':') < at;
    return std::string(secret ? address.substr(at + 1) : address);
  }
  std::string rest(address.substr(scheme_end + 3));
  // An unescaped password may hold any character, so all up to the last @ goes.
  if (const size_t at = rest.rfind('@'); at != std::string::npos) rest.erase(0, at + 1);
  rest = rest.substr(0, rest.find_first_of("?#"));
  if (const size_t token = rest.find("/t/"); token != std::string::npos) {
    rest.replace(token + 3, rest.find('/', token + 3) - token - 3, "***");
  }
  return std::string(address.substr(0, scheme_end + 3)) + rest;
}

std::string append_element(const std::string& address, std::string_view element) {
  const size_t query = std::min(address.find('?'), address.size());
  std::string result = address.substr(0, query);
  if (!result.ends_with('/')) result += '/';
  return result + percent_encode(element, "/") + address.substr(query);
}

std::string file_url(const fs::path& absolute) {
  return "file://" + percent_encode(absolute.native(), "/");
}

std::string follow_link(const std::string& page, const std::string& link) {
  const Url base(page);
  Url target(page);
  target.set(CURLUPART_URL, replace_all(link.substr(0, link.find('#')), " ", "%20"));
  const bool own_credentials = contains(link, "@") && contains(link, "://");
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD}) {
    if (own_credentials) break;
    target.clear(part);
    if (target.origin() == base.origin() && !base.get(part).empty())
      target.set(part, base.get(part));
  }
  return target.get(CURLUPART_URL);
}

std::string percent_decode(const std::string& text) {
  if (!contains(text, "%")) return text;
  int length = 0;
  const CurlText decoded(LIBCURL(curl_easy_unescape)(nullptr, text.c_str(), 0, &length),
                         LIBCURL(curl_free));
  return decoded ? std::string(decoded.get(), static_cast<size_t>(length)) : text;
}

}  // namespace gpuenv
