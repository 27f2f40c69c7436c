#include "fetch/simple_index.hpp"

#include <fmt/core.h>

#include "fetch/http.hpp"
#include "fetch/url.hpp"

namespace gpuenv {
namespace {

constexpr size_t max_page = size_t{8} << 20U;
constexpr int page_attempts = 3;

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

// What the page's links are relative to.
std::string base_of(std::string_view page, const std::string& url) {
  const size_t tag = lower(page).find("<base ");
  if (tag == std::string::npos) return url;
  const Strings links = html_links(page.substr(tag, page.find('>', tag) - tag));
  return links.empty() ? url : follow_link(url, links.front());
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
  if (request.place.layout == Layout::source)
    request.url = append_element(request.url, package_name(wheel.name) + "/");
  request.accept = "application/vnd.pypi.simple.v1+json, text/html;q=0.5";
  const std::string shown = redact(request.url);
  for (int attempt = 1;; ++attempt) {
    std::string page;
    const HttpResponse response = http_get(request, [&](std::string_view bytes) {
      page += bytes;
      if (page.size() > max_page)
        throw failure("bad_index", shown + " is larger than the 8 MiB that an index page may have");
    });
    // A page of no stated length may have been cut, unless it ends as a whole one does.
    const bool last = response.sized || attempt == page_attempts;
    const bool json = contains(response.content_type, "json");
    try {
      // A link is relative to where the page was really found, but credentials belong to the index.
      if (const auto link = find_link(page, json, wheel.file))
        return follow_link(request.url, follow_link(base_of(page, response.url), *link));
    } catch (const Error& error) {
      if (last) throw failure("bad_index", fmt::format("{}: {}", shown, error.what()));
      continue;
    }
    if (last || json || contains(lower(page), "</html>"))
      throw failure("not_found", fmt::format("{} does not list {}", shown, wheel.file));
  }
}

}  // namespace gpuenv
