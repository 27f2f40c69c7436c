#include "fetch/simple_index.hpp"

#include <fmt/core.h>

#include "fetch/http.hpp"
#include "fetch/url.hpp"

namespace gpuenv {
namespace {

constexpr size_t max_page = size_t{8} << 20U;

Strings html_links(std::string_view page) {
  Strings links;
  const std::string folded = lower(page);
  for (size_t at = folded.find("href"); at != std::string::npos; at = folded.find("href", at + 4)) {
    std::string_view rest = trim(page.substr(at + 4));
    if (!rest.starts_with('=')) continue;
    rest = trim(rest.substr(1));
    const bool quoted = rest.starts_with('"') || rest.starts_with('\'');
    const std::string_view link = quoted ? rest.substr(1, rest.find(rest[0], 1) - 1)
                                         : rest.substr(0, rest.find_first_of(" \t\r\n>"));
    links.push_back(replace_all(link.substr(0, 8192), "&amp;", "&"));
  }
  return links;
}

}  // namespace

std::optional<std::string> find_link(std::string_view page, bool json, const std::string& file) {
  if (json) {
    for (const JsonIn& entry :
         JsonIn::parse(page, "the index's page", "bad_index").items("files")) {
      if (entry.text("filename") == file) return entry["url"].text();
    }
    return std::nullopt;
  }
  for (const std::string& link : html_links(page)) {
    const std::string path = link.substr(0, link.find_first_of("?#"));
    if (percent_decode(path.substr(path.rfind('/') + 1)) == file) return link;
  }
  return std::nullopt;
}

std::string find_wheel(const Archive& wheel, HttpRequest request) {
  const std::string url = request.url =
      append_element(request.location.address, package_name(wheel.name) + "/");
  request.accept = "application/vnd.pypi.simple.v1+json, text/html;q=0.5";
  std::string page;
  const HttpResponse response = http_get(request, [&](std::string_view bytes) {
    page += bytes;
    if (page.size() > max_page)
      throw failure("bad_index", redact(url) + " is too large for an index page");
  });
  std::optional<std::string> link;
  try {
    link = find_link(page, contains(response.content_type, "json"), wheel.file);
  } catch (const Error& error) {
    throw failure(error.code(), fmt::format("{}: {}", redact(url), error.what()));
  }
  if (!link)
    throw failure("not_found", fmt::format("{} does not list {}", redact(url), wheel.file));
  // A link is relative to where the page was really found, but credentials belong to the index.
  return follow_link(url, follow_link(response.url, *link));
}

}  // namespace gpuenv
