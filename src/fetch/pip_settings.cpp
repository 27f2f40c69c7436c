#include <fmt/core.h>

#include <map>

#include "base/unicode.hpp"
#include "fetch/client_settings.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

struct Setting {
  std::string value;
  std::string origin;
};

using Settings = std::map<std::string, Setting>;  // By "section.key".

// The least binding first, as pip loads them.
std::vector<fs::path> settings_files(const Environment& environment) {
  const fs::path named = value_of(environment, "PIP_CONFIG_FILE");
  if (named == "/dev/null") return {};
  std::vector<fs::path> files;
  const std::string shared = value_of(environment, "XDG_CONFIG_DIRS");
  for (const fs::path folder : split(shared.empty() ? "/etc/xdg" : shared, ':')) {
    files.push_back(folder / "pip/pip.conf");
  }
  files.emplace_back("/etc/pip.conf");
  if (!is_file(named)) {
    files.push_back(fs::path(value_of(environment, "HOME")) / ".pip/pip.conf");
    files.push_back(xdg_folder(environment, "XDG_CONFIG_HOME", ".config").parent_path() /
                    "pip/pip.conf");
  }
  for (const char* variable : {"CONDA_PREFIX", "VIRTUAL_ENV"}) {
    files.push_back(fs::path(value_of(environment, variable)) / "pip.conf");
  }
  std::erase_if(files, [](const fs::path& file) { return !file.is_absolute(); });
  files.push_back(named);
  return files;
}

// Python's configparser: "key = value" or "key: value", and the value may start on the next line.
void read_ini(const fs::path& file, Settings& settings) {
  std::string section;
  std::string key;
  for (const std::string& raw : split(decode_text(try_read_file(file).value_or("")), '\n')) {
    const std::string_view line = trim(raw);
    const size_t separator = line.find_first_of("=:");
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      section = line.substr(1, line.find(']') - 1);
      key.clear();
    } else if (!key.empty() && !raw.starts_with(line) && settings[key].value.empty()) {
      settings[key].value = line;
    } else if (separator != std::string_view::npos) {
      key = section + "." + replace_all(lower(trim(line.substr(0, separator))), "_", "-");
      settings[key] = {std::string(trim(line.substr(separator + 1))), file};
    }
  }
}

Setting look_up(const Settings& settings, const Environment& environment, const std::string& key,
                const std::string& variable) {
  if (const std::string value = value_of(environment, variable); !value.empty())
    return {value, variable};
  for (const std::string section : {"download.", "install.", "global."}) {
    const auto found = settings.find(section + key);
    if (found == settings.end() || found->second.value.empty()) continue;
    return {found->second.value, fmt::format("{} in {}", key, found->second.origin)};
  }
  return {};
}

// pip names its default index in its help, and nowhere else.
Setting from_client(Environment environment) {
  environment["COLUMNS"] = "2000";
  for (const std::string name : {"pip", "pip3"}) {
    const fs::path program = find_program(name, environment);
    if (program.empty()) continue;
    const auto ask = [&](Strings command) {
      command.insert(command.begin(), program);
      return words(run_program(command, environment, std::chrono::seconds(30)).out);
    };
    const Strings help = ask({"download", "--help"});
    const auto url = std::find_if(std::ranges::find(help, "--index-url"), help.end(),
                                  [](const std::string& word) { return contains(word, "://"); });
    if (url == help.end()) continue;
    const bool masked = contains(*url, "****");
    return {masked ? join(ask({"config", "get", "global.index-url"}), "")
                   : url->substr(0, url->rfind(')')),
            fmt::format("the default of {}", name)};
  }
  return {};
}

}  // namespace

Location pip_location(const Environment& environment) {
  Settings settings;
  for (const fs::path& file : settings_files(environment)) read_ini(file, settings);
  Setting index = look_up(settings, environment, "index-url", "PIP_INDEX_URL");
  if (index.value.empty()) index = from_client(environment);
  Location location{{index.value, index.origin}};
  location.access.ca_bundle = look_up(settings, environment, "cert", "PIP_CERT").value;
  const std::string proxy = look_up(settings, environment, "proxy", "PIP_PROXY").value;
  if (!proxy.empty()) location.access.proxies["all"] = proxy;
  return location;
}

}  // namespace gpuenv
