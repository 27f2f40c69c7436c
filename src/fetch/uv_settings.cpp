#include <fmt/core.h>

#include <cctype>

#include "fetch/setting_text.hpp"
#include "fetch/url.hpp"
#include "fetch/uv_files.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

struct Index {
  std::string address;
  std::string rule;
  Scope scope;
  bool is_default = false;
  std::string name;
  bool is_explicit = false;  // It serves only the packages that are pinned to it.
  Layout layout = Layout::source;
};

struct Found {
  JsonIn value;
  const UvFile* file;
  std::string rule;

  // A path is relative to the file that names it.
  [[nodiscard]] Index index(const JsonIn& url, bool is_default) const {
    const std::string text(trim(url.text()));
    return {contains(text, "://") ? text : (file->path.parent_path() / text).string(), rule,
            file->scope, is_default};
  }
};

class UvReader {
 public:
  explicit UvReader(const FetchSettings& settings)
      : settings_(settings), files_(uv_files(settings)) {}

  [[nodiscard]] WheelSettings read() const {
    WheelSettings uv{.common = common()};
    for (const std::string& link : split(variable("UV_FIND_LINKS"), ',')) {
      if (!trim(link).empty())
        uv.links.push_back(place_of({std::string(trim(link)), "UV_FIND_LINKS"}, uv));
    }
    for (const Found& links : all("find-links")) {
      for (const JsonIn& link : links.value.items())
        uv.links.push_back(place_of(links.index(link, false), uv));
    }
    for (Place& place : uv.links) place.layout = Layout::links;
    if (const auto off = all("no-index"); !off.empty() && off.front().value.flag()) {
      uv.no_index_rule = off.front().rule;
      uv.scope = off.front().file->scope;
    } else {
      add_indexes(uv);
    }
    say_logins_unused(uv.indexes);
    return uv;
  }

 private:
  [[nodiscard]] std::string variable(const std::string& name) const {
    return std::string(trim(value_of(settings_.environment, name)));
  }

  // The most binding first. What is under [pip] in any file beats the top level of all.
  [[nodiscard]] std::vector<Found> all(const std::string& key) const {
    std::vector<Found> found;
    for (const bool for_pip : {true, false}) {
      for (const UvFile& file : files_) {
        const auto table = for_pip ? file.table.find("pip") : file.table;
        if (const auto value = table ? table->find(key) : std::nullopt)
          found.push_back({*value, &file, fmt::format("{} in {}", key, file.path.string())});
      }
    }
    return found;
  }

  [[nodiscard]] Place common() const {
    Place place{.access = {.client_certificate = variable("SSL_CLIENT_CERT")}};
    for (const std::string scheme : {"http", "https"}) {
      const auto proxy = all(scheme + "-proxy");
      if (proxy.empty()) continue;
      const auto except = all("no-proxy");
      place.access.proxies[scheme] = proxy.front().value.text();
      place.access.no_proxy =
          except.empty() ? "" : join(except.front().file->table.texts("no-proxy"), ",");
    }
    for (const std::string& host : words(variable("UV_INSECURE_HOST")))
      place.access.unverified_hosts[host] = "UV_INSECURE_HOST";
    for (const Found& hosts : all("allow-insecure-host")) {
      for (const JsonIn& host : hosts.value.items())
        place.access.unverified_hosts[host.text()] = hosts.rule;
    }
    const auto offline = all("offline");
    if (means_yes(variable("UV_OFFLINE"))) place.offline_rule = "UV_OFFLINE";
    if (variable("UV_OFFLINE").empty() && !offline.empty() && offline.front().value.flag())
      place.offline_rule = offline.front().rule;
    return place;
  }

  [[nodiscard]] std::vector<Index> indexes_of_files() const {
    std::vector<Index> indexes;
    for (const Found& list : all("index")) {
      for (const JsonIn& table : list.value.items()) {
        Index& index = indexes.emplace_back(list.index(table["url"], table.flag("default")));
        index.name = table.text("name");
        index.is_explicit = table.flag("explicit");
        if (table.text("format") == "flat") index.layout = Layout::links;
      }
    }
    for (const Found& list : all("extra-index-url")) {
      for (const JsonIn& url : list.value.items()) indexes.push_back(list.index(url, false));
    }
    for (const Found& url : all("index-url")) indexes.push_back(url.index(url.value, true));
    return indexes;
  }

  // A variable's index is a URL, "name=URL", or the name of an index in the files.
  [[nodiscard]] std::vector<Index> indexes() const {
    const std::vector<Index> of_files = indexes_of_files();
    std::vector<Index> indexes;
    for (const std::string name :
         {"UV_DEFAULT_INDEX", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_URL"}) {
      const bool is_default = name == "UV_DEFAULT_INDEX" || name == "UV_INDEX_URL";
      for (const std::string& word : words(variable(name))) {
        Index index{word, name, Scope::variable, is_default};
        if (const size_t equals = word.find('='); equals < word.find(':')) {
          index.name = word.substr(0, equals);
          index.address = word.substr(equals + 1);
        } else if (const auto named = std::ranges::find(of_files, word, &Index::name);
                   named != of_files.end()) {
          index = {named->address, name, Scope::variable, is_default, word, false, named->layout};
        }
        indexes.push_back(index);
      }
    }
    indexes.insert(indexes.end(), of_files.begin(), of_files.end());
    return indexes;
  }

  // [tool.uv.sources] has a table for each package, or a list of them.
  [[nodiscard]] Strings packages_pinned_to(const std::string& index) const {
    Strings packages;
    for (const Found& sources : all("sources")) {
      for (const auto& [package, source] : sources.value.members()) {
        const bool is_list = JsonOut::copy_of(source).line().starts_with('[');
        for (const JsonIn& one : is_list ? source.items() : std::vector{source}) {
          if (!index.empty() && one.text("index") == index)
            add_once(packages, package_name(package));
        }
      }
    }
    return packages;
  }

  [[nodiscard]] Place place_of(const Index& index, const WheelSettings& uv) const {
    Place place = uv.common;
    place.address = index.address;
    place.rule = index.rule;
    place.layout = index.layout;
    std::string name = index.name;
    for (char& c : name) {
      const auto byte = static_cast<unsigned char>(c);
      c = std::isalnum(byte) != 0 ? static_cast<char>(std::toupper(byte)) : '_';
    }
    const std::string user = variable(fmt::format("UV_INDEX_{}_USERNAME", name));
    const std::string password = variable(fmt::format("UV_INDEX_{}_PASSWORD", name));
    if (is_remote(place.address) && !(user + password).empty())
      place.address = with_credentials(place.address, user, password);
    return place;
  }

  // The first of each name counts, and the first default, which is asked last.
  void add_indexes(WheelSettings& uv) const {
    Strings names;
    std::vector<Place> last;
    for (const Index& index : indexes()) {
      if (!index.name.empty() && has(names, index.name)) continue;
      names.push_back(index.name);
      Place place = place_of(index, uv);
      const bool counts = index.is_default ? !uv.replaces_default : !index.is_explicit;
      if (counts) uv.scope = std::max(uv.scope, index.scope);
      if (counts && !index.is_explicit) (index.is_default ? last : uv.indexes).push_back(place);
      uv.replaces_default = uv.replaces_default || index.is_default;
      place.packages = packages_pinned_to(index.name);
      if (!place.packages.empty()) uv.indexes.push_back(place);
    }
    uv.indexes.insert(uv.indexes.end(), last.begin(), last.end());
  }

  void say_logins_unused(const std::vector<Place>& places) const {
    const Notify& notify = settings_.notify;
    if (variable("UV_KEYRING_PROVIDER") == "subprocess")
      say_login_unused(places, "*", "UV_KEYRING_PROVIDER", notify);
    for (const Found& keyring : all("keyring-provider")) {
      if (keyring.value.text() == "subprocess") say_login_unused(places, "*", keyring.rule, notify);
    }
    const fs::path logins =
        xdg_folder(settings_.environment, "XDG_DATA_HOME", ".local/share").parent_path() /
        "uv/credentials/credentials.toml";
    say_login_unused(places, try_read_file(logins).value_or(""), logins, notify);
  }

  const FetchSettings& settings_;
  const std::vector<UvFile> files_;
};

}  // namespace

WheelSettings uv_settings(const FetchSettings& settings) {
  try {
    return UvReader(settings).read();
  } catch (const Error& error) {
    // The value that was found in place of another may hold a password.
    const std::string message = error.what();
    throw bad_input(error.code(), message.substr(0, message.find(", found ")),
                    {"mend uv's settings, or set GPUENV_PYPI_URL so that they are not read"});
  }
}

}  // namespace gpuenv
