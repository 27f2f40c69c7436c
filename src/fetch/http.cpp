#include "fetch/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <exception>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fetch/url.hpp"
#include "sys/interrupt.hpp"

namespace gpuenv {
namespace {

// Exceptions must not cross libcurl's frames, so one is kept and thrown again afterwards.
struct Receiver {
  const ByteSink& sink;
  std::exception_ptr failure;
};

size_t receive(char* data, size_t /*one*/, size_t size, void* context) {
  auto& receiver = *static_cast<Receiver*>(context);
  try {
    receiver.sink({data, size});
    return size;
  } catch (...) {
    receiver.failure = std::current_exception();
    return 0;
  }
}

int keep_going(void* /*context*/, curl_off_t /*total*/, curl_off_t /*received*/,
               curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return interrupted() ? 1 : 0;
}

void set_trust(CURL* curl, const Location& location, const Environment& environment) {
  for (const std::string& file : {value_of(environment, "SSL_CERT_FILE"),
                                  value_of(environment, "CURL_CA_BUNDLE"), location.ca_file}) {
    if (!file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  }
  if (const std::string folder = value_of(environment, "SSL_CERT_DIR"); !folder.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());
  }
}

Error status_error(long status, const std::string& shown) {
  const std::string message = fmt::format("{} answered with HTTP status {}", shown, status);
  if (status == 404 || status == 410) return failure("not_found", message);
  if (status == 401 || status == 403 || status == 407) {
    return failure("access_denied", message,
                   {"put that host's credentials in ~/.netrc, or in its URL"});
  }
  const bool passing = status >= 500 || status == 429 || status == 408;
  return failure(passing ? "download_interrupted" : "download_failed", message,
                 {"try again later"});
}

Error transport_error(CURLcode code, const std::string& shown) {
  // libcurl's detailed text can quote a proxy's URL with its password, so the general one is used.
  const std::string message = fmt::format("cannot get {}: {}", shown, curl_easy_strerror(code));
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return failure("download_failed", message,
                   {"if your site has its own CA, name it in SSL_CERT_FILE"});
  }
  if (has(std::array{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR, CURLE_GOT_NOTHING,
                     CURLE_OPERATION_TIMEDOUT, CURLE_HTTP2_STREAM},
          code)) {
    return failure("download_interrupted", message, {"the connection was cut; try again"});
  }
  return failure("download_failed", message,
                 {"check the network, and https_proxy if you need a proxy"});
}

}  // namespace

HttpResponse http_get(const std::string& url, const Location& location,
                      const Environment& environment, const std::string& accept,
                      const ByteSink& sink) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (started != CURLE_OK || !handle) throw failure("download_failed", "libcurl did not start");
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, ("Accept: " + accept).c_str()), curl_slist_free_all);
  Receiver receiver{sink};

  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "gpuenv/" GPUENV_VERSION);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
#if LIBCURL_VERSION_NUM >= 0x075500
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS, CURLPROTO_HTTP | CURLPROTO_HTTPS);
#endif
  curl_easy_setopt(curl, CURLOPT_NETRC, CURL_NETRC_OPTIONAL);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 120L);  // A caching proxy may think for long.
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, keep_going);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  if (!location.proxy.empty()) curl_easy_setopt(curl, CURLOPT_PROXY, location.proxy.c_str());
  set_trust(curl, location, environment);

  const CURLcode code = curl_easy_perform(curl);
  throw_if_interrupted();
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (code == CURLE_HTTP_RETURNED_ERROR) throw status_error(status, redact(url));
  if (code != CURLE_OK) throw transport_error(code, redact(url));
  const auto info = [&](CURLINFO what) {
    const char* text = nullptr;
    curl_easy_getinfo(curl, what, &text);
    return std::string(text == nullptr ? "" : text);
  };
  return {info(CURLINFO_EFFECTIVE_URL), info(CURLINFO_CONTENT_TYPE)};
}

}  // namespace gpuenv
