#include "fetch/http.hpp"

#include <fmt/core.h>

#include <array>
#include <memory>
#include <thread>

#include "base/error.hpp"
#include "fetch/libcurl.hpp"
#include "fetch/url.hpp"
#include "sys/interrupt.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

using namespace std::chrono_literals;

constexpr int patient_attempts = 6;
constexpr int hasty_attempts = 2;  // Where another mirror is waiting.
constexpr auto longest_pause = 300s;

void stop_if_told(const HttpRequest& request) {
  throw_if_interrupted();
  if (request.cancelled != nullptr && *request.cancelled)
    throw failure("cancelled", "the download was stopped");
}

// Of Debian and its kin, Red Hat's, SUSE's and others'. Empty if there is none.
std::string system_ca_file() {
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_file(file)) return file;
  }
  return "";
}

void set_trust(CURL* curl, const HttpRequest& request) {
  if (libcurl_is_bundled)
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_CAINFO, static_cast<const char*>(nullptr));
  for (const std::string& file :
       {libcurl_is_bundled ? system_ca_file() : "", value_of(request.environment, "SSL_CERT_FILE"),
        value_of(request.environment, "CURL_CA_BUNDLE"), request.location.ca_file}) {
    if (!file.empty()) LIBCURL(curl_easy_setopt)(curl, CURLOPT_CAINFO, file.c_str());
  }
  if (const std::string folder = value_of(request.environment, "SSL_CERT_DIR"); !folder.empty()) {
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_CAPATH, folder.c_str());
  }
}

Error status_error(long status, const std::string& shown) {
  const std::string message = fmt::format("{} answered with HTTP status {}", shown, status);
  if (status == 404 || status == 410) return failure("not_found", message);
  if (status == 401 || status == 403 || status == 407) {
    return failure("access_denied", message,
                   {"put that host's credentials in ~/.netrc, or in its URL"});
  }
  return failure("download_failed", message, {"try again later; what has arrived is kept"});
}

Error transport_error(CURLcode code, const std::string& shown) {
  // libcurl's detailed text can quote a proxy's URL with its password, so the general one is used.
  const std::string cause =
      code == CURLE_OPERATION_TIMEDOUT ? "it has stalled" : LIBCURL(curl_easy_strerror)(code);
  const bool trust = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
  return failure(
      "download_failed", fmt::format("cannot get {}: {}", shown, cause),
      {trust ? "if your site has its own CA, name it in SSL_CERT_FILE"
             : "check the network, and https_proxy if you need a proxy; what has arrived is kept"});
}

// One request and its answer. It moves `offset` past what it hands to the sink.
class Attempt {
 public:
  Attempt(const HttpRequest& request, const ByteSink& sink, std::uint64_t& offset, bool ask_range)
      : request_(request), sink_(sink), offset_(offset), unwanted_(offset) {
    static const CURLcode started = LIBCURL(curl_global_init)(CURL_GLOBAL_DEFAULT);
    easy_.reset(LIBCURL(curl_easy_init)());
    multi_.reset(LIBCURL(curl_multi_init)());
    headers_.reset(LIBCURL(curl_slist_append)(nullptr, ("Accept: " + request.accept).c_str()));
    if (started != CURLE_OK || !easy_ || !multi_)
      throw failure("download_failed", "libcurl did not start");
    CURL* curl = easy_.get();
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_URL, request.url.c_str());
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_HTTPHEADER, headers_.get());
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_USERAGENT, "gpuenv/" GPUENV_VERSION);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_FOLLOWLOCATION, 1L);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_MAXREDIRS, 10L);
#if LIBCURL_VERSION_NUM >= 0x075500
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_PROTOCOLS, CURLPROTO_HTTP | CURLPROTO_HTTPS);
#endif
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_NETRC, CURL_NETRC_OPTIONAL);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_FAILONERROR, 1L);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_NOSIGNAL, 1L);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_BUFFERSIZE, 512L * 1024);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_WRITEFUNCTION, &Attempt::receive);
    LIBCURL(curl_easy_setopt)(curl, CURLOPT_WRITEDATA, this);
    if (offset > 0 && ask_range)
      LIBCURL(curl_easy_setopt)(curl, CURLOPT_RANGE, fmt::format("{}-", offset).c_str());
    if (!request.location.proxy.empty())
      LIBCURL(curl_easy_setopt)(curl, CURLOPT_PROXY, request.location.proxy.c_str());
    set_trust(curl, request);
    LIBCURL(curl_multi_add_handle)(multi_.get(), curl);
  }
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() { LIBCURL(curl_multi_remove_handle)(multi_.get(), easy_.get()); }

  // Polls, so that an interrupt or a stall is noticed even while nothing arrives.
  CURLcode perform(std::chrono::seconds stall_limit) {
    for (int running = 1; running > 0;) {
      if (LIBCURL(curl_multi_perform)(multi_.get(), &running) != CURLM_OK) return CURLE_RECV_ERROR;
      if (failure_) std::rethrow_exception(failure_);
      stop_if_told(request_);
      if (std::chrono::steady_clock::now() - last_heard_ > stall_limit)
        return CURLE_OPERATION_TIMEDOUT;
      if (running > 0) LIBCURL(curl_multi_poll)(multi_.get(), nullptr, 0, 100, nullptr);
    }
    int waiting = 0;
    const CURLMsg* message = LIBCURL(curl_multi_info_read)(multi_.get(), &waiting);
    return message != nullptr ? message->data.result : CURLE_RECV_ERROR;
  }

  template <typename Value>
  [[nodiscard]] Value info(CURLINFO what) const {
    Value value{};
    LIBCURL(curl_easy_getinfo)(easy_.get(), what, &value);
    return value;
  }

  [[nodiscard]] std::string text(CURLINFO what) const {
    const char* value = info<const char*>(what);
    return value == nullptr ? "" : value;
  }

 private:
  // Exceptions must not cross libcurl's frames, so one is kept and thrown again afterwards.
  static size_t receive(char* data, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Attempt*>(context);
    if (self.info<long>(CURLINFO_RESPONSE_CODE) == 206) self.unwanted_ = 0;
    const size_t dropped = std::min<std::uint64_t>(self.unwanted_, size);
    self.unwanted_ -= dropped;
    try {
      if (dropped < size) self.sink_({data + dropped, size - dropped});
    } catch (...) {
      self.failure_ = std::current_exception();
      return 0;
    }
    self.offset_ += size - dropped;
    self.last_heard_ = std::chrono::steady_clock::now();
    return size;
  }

  const HttpRequest& request_;
  const ByteSink& sink_;
  std::uint64_t& offset_;
  std::uint64_t unwanted_;
  std::exception_ptr failure_;
  std::chrono::steady_clock::time_point last_heard_ = std::chrono::steady_clock::now();
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr,
                                                              LIBCURL(curl_slist_free_all)};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{nullptr, LIBCURL(curl_easy_cleanup)};
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{nullptr, LIBCURL(curl_multi_cleanup)};
};

// A server that was never reached is taken to be absent; one that was, to be restarting.
bool may_pass(CURLcode code, long status, bool reached_before) {
  if (code == CURLE_HTTP_RETURNED_ERROR)
    return status >= 500 || status == 429 || status == 408 || status == 416;
  if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST) return reached_before;
  return has(std::array{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR, CURLE_GOT_NOTHING,
                        CURLE_OPERATION_TIMEDOUT, CURLE_HTTP2, CURLE_HTTP2_STREAM,
                        CURLE_SSL_CONNECT_ERROR},
             code);
}

}  // namespace

HttpResponse http_get(const HttpRequest& request, const ByteSink& sink) {
  const auto stall_limit = time_setting(request.environment, "GPUENV_STALL_TIMEOUT", 20);
  const int attempts = request.location.fallbacks.empty() ? patient_attempts : hasty_attempts;
  std::uint64_t offset = request.offset;
  bool ask_range = true;
  bool reached = false;
  for (int fruitless = 0;; reached = true) {
    const std::uint64_t before = offset;
    Attempt attempt(request, sink, offset, ask_range);
    // A caching proxy may think for long, so each fruitless attempt is given more time.
    const CURLcode code = attempt.perform(stall_limit * (fruitless + 1));
    if (code == CURLE_OK)
      return {attempt.text(CURLINFO_EFFECTIVE_URL), attempt.text(CURLINFO_CONTENT_TYPE)};

    const long status = attempt.info<long>(CURLINFO_RESPONSE_CODE);
    const std::chrono::seconds asked(attempt.info<curl_off_t>(CURLINFO_RETRY_AFTER));
    if (const long proxy = attempt.info<long>(CURLINFO_HTTP_CONNECTCODE);
        proxy >= 400 && proxy < 500) {
      throw failure(
          "access_denied",
          fmt::format("the proxy refused {} with HTTP status {}", redact(request.url), proxy),
          {"check the credentials in https_proxy"});
    }
    ask_range = ask_range && status != 416;
    fruitless = offset > before ? 0 : fruitless + 1;
    if (fruitless == attempts || asked > longest_pause || !may_pass(code, status, reached)) {
      throw code == CURLE_HTTP_RETURNED_ERROR ? status_error(status, redact(request.url))
                                              : transport_error(code, redact(request.url));
    }
    const auto until = std::chrono::steady_clock::now() +
                       std::max<std::chrono::milliseconds>(asked, 125ms * ((1 << fruitless) - 1));
    for (; std::chrono::steady_clock::now() < until; stop_if_told(request))
      std::this_thread::sleep_for(10ms);
  }
}

}  // namespace gpuenv
