#include "fetch/access.hpp"

#include "fetch/libcurl.hpp"
#include "fetch/url.hpp"

namespace gpuenv {
namespace {

// Of Debian and its kin, Red Hat's, SUSE's and others'. Empty if there is none.
std::string system_ca_file() {
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_file(file)) return file;
  }
  return "";
}

std::string first_value(const Environment& environment, const Strings& variables) {
  for (const std::string& variable : variables) {
    if (std::string value = value_of(environment, variable); !value.empty()) return value;
  }
  return "";
}

}  // namespace

const Strings& ca_variables() {
  static const Strings variables{"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"};
  return variables;
}

Strings ca_bundles(const Access& access, const Environment& environment) {
  Strings bundles;
  const auto add = [&](const std::string& bundle) {
    if (!real_path(bundle).empty()) add_once(bundles, bundle);
  };
  add(access.ca_bundle);
  for (const std::string& variable : ca_variables()) add(value_of(environment, variable));
  // As in curl, these two stand in place of the system's bundle.
  if (real_path(first_value(environment, {"CURL_CA_BUNDLE", "SSL_CERT_FILE"})).empty())
    add_once(bundles, libcurl_is_bundled ? system_ca_file() : "");
  return bundles;
}

Proxy proxy_for(const std::string& url, const Access& access, const Environment& environment) {
  const std::string scheme = lower(url.substr(0, url.find(':')));
  const std::string host = "://" + host_of(url);
  for (const std::string& key : Strings{scheme + host, scheme, "all" + host, "all"}) {
    const auto found = access.proxies.find(key);
    if (found != access.proxies.end()) return {escape_credentials(found->second), access.no_proxy};
  }
  // Unlike libcurl, pip and conda take a name with a port in no_proxy, HTTP_PROXY, and a bare @ in
  // a user name.
  const bool by_name = host_of(url).find_first_not_of("0123456789.") != std::string::npos;
  for (const std::string& item : split(first_value(environment, {"no_proxy", "NO_PROXY"}), ',')) {
    if (by_name && lower(trim(item)) == host_and_port_of(url)) return {""};
  }
  const std::string capital = scheme == "http" ? "HTTP_PROXY" : "HTTPS_PROXY";
  const std::string proxy =
      first_value(environment, {scheme + "_proxy", capital, "all_proxy", "ALL_PROXY"});
  return proxy.empty() ? Proxy() : Proxy{escape_credentials(proxy)};
}

}  // namespace gpuenv
