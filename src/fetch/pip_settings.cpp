#include <fmt/core.h>

#include <map>

#include "fetch/client_settings.hpp"
#include "fetch/pip_redirects.hpp"
#include "fetch/setting_text.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

struct Setting {
  std::string value;
  std::string rule;
  Scope scope = Scope::none;
};

using Section = std::map<std::string, Setting>;
using Sections = std::map<std::string, Section>;

constexpr const char* variables_section = ":env:";

// The folder of the Python whose pip the user would run. pip reads no other's pip.conf.
fs::path python_prefix(const Environment& environment) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (fs::path prefix = value_of(environment, variable); !prefix.empty()) return prefix;
  }
  return real_path(find_program("pip", environment)).parent_path().parent_path();
}

// The least binding first, as pip loads them.
std::vector<std::pair<fs::path, Scope>> settings_files(const Environment& environment) {
  const fs::path named = value_of(environment, "PIP_CONFIG_FILE");
  if (named == "/dev/null") return {};
  std::vector<std::pair<fs::path, Scope>> files;
  const std::string shared = value_of(environment, "XDG_CONFIG_DIRS");
  for (const fs::path folder : split(shared.empty() ? "/etc/xdg" : shared, ':'))
    files.emplace_back(folder / "pip/pip.conf", Scope::system);
  files.emplace_back("/etc/pip.conf", Scope::system);
  if (real_path(named).empty()) {
    files.emplace_back(fs::path(value_of(environment, "HOME")) / ".pip/pip.conf", Scope::user);
    files.emplace_back(config_home(environment) / "pip/pip.conf", Scope::user);
  }
  files.emplace_back(python_prefix(environment) / "pip.conf", Scope::project);
  std::erase_if(files, [](const auto& file) { return !file.first.is_absolute(); });
  files.emplace_back(named, Scope::variable);
  return files;
}

std::string option_name(std::string_view key) {
  const std::string name = replace_all(lower(trim(key)), "_", "-");
  const std::string bare = name.starts_with("--") ? name.substr(2) : name;
  return bare == "pypi-url" ? "index-url" : bare;
}

// Python's configparser: "key = value" or "key: value", going on over lines that are indented
// further, and a [DEFAULT] that fills in the file's other sections.
Sections read_ini(const fs::path& file, Scope scope, const Notify& notify) {
  Sections sections;
  Section* section = nullptr;
  Setting* setting = nullptr;
  size_t setting_indent = 0;
  size_t number = 0;
  for (const std::string& raw : split(read_settings_file(file, notify).value_or(""), '\n')) {
    ++number;
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const auto indent = static_cast<size_t>(line.data() - raw.data());
    const size_t separator = line.find_first_of("=:");
    if (setting != nullptr && indent > setting_indent) {
      setting->value.append(setting->value.empty() ? "" : "\n").append(line);
    } else if (line.starts_with('[') && contains(line, "]")) {
      section = &sections[std::string(line.substr(1, line.find(']') - 1))];
      setting = nullptr;
    } else if (section == nullptr) {
      throw bad_settings(file, number, "a section such as [global] must come first", "pypi");
    } else if (separator == std::string_view::npos || line.substr(separator).starts_with("://")) {
      throw bad_settings(file, number, "neither 'name = value' nor indented under one", "pypi");
    } else {
      const std::string name = option_name(line.substr(0, separator));
      if (section->contains(name)) {
        notify(fmt::format("{}: line {}: {} is set again, which pip refuses; the last is used",
                           file.string(), number, name));
      }
      setting = &(*section)[name];
      *setting = {std::string(trim(line.substr(separator + 1))),
                  fmt::format("{} in {}", name, file.string()), scope};
      setting_indent = indent;
    }
  }
  const Section defaults = sections["DEFAULT"];
  for (auto& [name, values] : sections) values.insert(defaults.begin(), defaults.end());
  return sections;
}

Sections read_settings(const FetchSettings& settings) {
  Sections all;
  for (const auto& [file, scope] : settings_files(settings.environment)) {
    for (const auto& [section, values] : read_ini(file, scope, settings.notify)) {
      for (const auto& [name, setting] : values) all[section][name] = setting;
    }
  }
  for (const auto& [name, value] : settings.environment) {
    if (name.starts_with("PIP_"))
      all[variables_section][option_name(name.substr(4))] = {std::string(trim(value)), name,
                                                             Scope::variable};
  }
  return all;
}

// A command's section beats [global], whichever file each stands in.
Setting look_up(const Sections& sections, const std::string& name) {
  for (const char* wanted : {variables_section, "download", "install", "global"}) {
    const auto section = sections.find(wanted);
    if (section == sections.end()) continue;
    const auto found = section->second.find(name);
    if (found != section->second.end() && !found->second.value.empty()) return found->second;
  }
  return {};
}

Access access_of(const Sections& sections, const Environment& environment) {
  Access access{expand_home(look_up(sections, "cert").value, environment),
                expand_home(look_up(sections, "client-cert").value, environment)};
  const std::string proxy = look_up(sections, "proxy").value;
  if (!proxy.empty() || means_yes(look_up(sections, "no-proxy-env").value)) {
    access.proxies["all"] = proxy;
    access.no_proxy = "";
  }
  const Setting trusted = look_up(sections, "trusted-host");
  for (const std::string& host : words(trusted.value)) access.unverified_hosts[host] = trusted.rule;
  return access;
}

}  // namespace

WheelSettings pip_settings(const FetchSettings& settings) {
  const Environment& environment = settings.environment;
  const Sections sections = read_settings(settings);
  WheelSettings pip{.common = {.access = access_of(sections, environment)}};
  const auto add = [&](const std::string& address, const Setting& setting, Layout layout) {
    (layout == Layout::links ? pip.links : pip.indexes)
        .push_back({expand_home(address, environment), setting.rule, layout, pip.common.access});
    if (layout != Layout::links) pip.scope = std::max(pip.scope, setting.scope);
  };
  if (const Setting off = look_up(sections, "no-index"); means_yes(off.value)) {
    pip.no_index_rule = off.rule;
    pip.scope = off.scope;
  } else {
    const Setting index = look_up(sections, "index-url");
    pip.replaces_default = !index.value.empty();
    if (pip.replaces_default) add(index.value, index, Layout::source);
    const Setting extra = look_up(sections, "extra-index-url");
    for (const std::string& address : words(extra.value)) add(address, extra, Layout::source);
  }
  const Setting links = look_up(sections, "find-links");
  for (const std::string& address : words(links.value)) add(address, links, Layout::links);

  const Setting keyring = look_up(sections, "keyring-provider");
  if (keyring.value == "import" || keyring.value == "subprocess")
    say_login_unused(pip.indexes, "*", keyring.rule, settings.notify);
  return pip;
}

std::vector<PipRedirect> pip_redirects(const fs::path& folder, Environment environment) {
  using Kind = PipRedirect::Kind;
  environment["VIRTUAL_ENV"] = folder;
  Sections sections = read_settings({.environment = std::move(environment)});
  sections.erase("download");
  // pip stores the value of no-user as it does that of user, so a yes means the same in both.
  const std::map<std::string, Kind> kinds{{"target", Kind::target}, {"prefix", Kind::prefix},
                                          {"root", Kind::root},     {"user", Kind::user},
                                          {"no-user", Kind::user},  {"python", Kind::python}};
  std::vector<PipRedirect> found;
  for (const auto& [name, kind] : kinds) {
    const Setting setting = look_up(sections, name);
    if (!setting.value.empty() && !(kind == Kind::user && means_no(setting.value)))
      found.push_back({kind, setting.rule});
  }
  return found;
}

// pip names its default index in its help, and nowhere else.
Place pip_default(Environment environment) {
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

}  // namespace gpuenv
