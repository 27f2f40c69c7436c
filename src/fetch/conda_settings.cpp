#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "base/error.hpp"
#include "fetch/client_settings.hpp"
#include "fetch/url.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

struct Settings {
  std::string origin;
  YAML::Node values;
};

// The most binding first, as conda and mamba rank them.
std::vector<fs::path> settings_files(const Environment& environment) {
  std::vector<fs::path> files{value_of(environment, "MAMBARC"), value_of(environment, "CONDARC")};
  const fs::path home = value_of(environment, "HOME");
  const fs::path config = xdg_folder(environment, "XDG_CONFIG_HOME", ".config").parent_path();
  const auto add_folder = [&](const fs::path& folder) {
    for (const char* name : {".mambarc", "mambarc", ".condarc", "condarc"})
      files.push_back(folder / name);
    const Strings extra = folder.is_absolute() ? list_folder(folder / "condarc.d") : Strings();
    for (auto name = extra.rbegin(); name != extra.rend(); ++name) {
      if (name->ends_with(".yml") || name->ends_with(".yaml"))
        files.push_back(folder / "condarc.d" / *name);
    }
  };
  add_folder(value_of(environment, "CONDA_PREFIX"));
  files.insert(files.end(), {home / ".mambarc", home / ".condarc"});
  for (const fs::path& folder :
       {home / ".mamba", config / "mamba", home / ".conda", config / "conda",
        fs::path(value_of(environment, "MAMBA_ROOT_PREFIX")),
        fs::path(value_of(environment, "CONDA_EXE")).parent_path().parent_path(),
        fs::path("/var/lib/conda"), fs::path("/etc/conda")}) {
    add_folder(folder);
  }
  std::erase_if(files, [](const fs::path& file) { return !file.is_absolute() || !is_file(file); });
  return files;
}

std::vector<Settings> read_settings(const Environment& environment) {
  std::vector<Settings> all;
  for (const std::string client : {"MAMBA", "CONDA"}) {
    if (const auto alias = value_of(environment, client + "_CHANNEL_ALIAS"); !alias.empty()) {
      all.emplace_back(Settings{client + "_CHANNEL_ALIAS"}).values["channel_alias"] = alias;
    }
    if (const auto channels = value_of(environment, client + "_CHANNELS"); !channels.empty()) {
      all.emplace_back(Settings{client + "_CHANNELS"}).values["channels"] = split(channels, ',');
    }
  }
  for (const fs::path& file : settings_files(environment)) {
    try {
      all.push_back({file, YAML::Load(try_read_file(file).value_or(""))});
    } catch (const YAML::Exception& error) {
      throw bad_input(
          "bad_config",
          fmt::format("{}: line {}: not valid YAML", file.string(), error.mark.line + 1),
          {"mend the file, or set GPUENV_CONDA_FORGE_URL so that it is not read"});
    }
  }
  return all;
}

// The texts at a key, or at a key within a key: one for a scalar, several for a list.
Strings texts_at(const YAML::Node& node, const std::string& key, const std::string& inner = "") {
  if (!node.IsMap() || !node[key]) return {};
  const YAML::Node value = node[key];
  if (!inner.empty()) return texts_at(value, inner);
  if (value.IsScalar()) return {value.Scalar()};
  Strings texts;
  for (size_t i = 0; value.IsSequence() && i < value.size(); ++i)
    texts.push_back(value[i].Scalar());
  return texts;
}

// conda lets a URL take its credentials from ${VARIABLES}.
std::string expand(std::string text, const Environment& environment) {
  for (const auto& [name, value] : environment) text = replace_all(text, "${" + name + "}", value);
  return std::string(trim(text));
}

std::string channel_under(const std::string& base) { return append_element(base, "conda-forge"); }

// A setting for conda-forge itself beats the alias for all channels, wherever each stands.
Location from_settings(const std::vector<Settings>& all) {
  for (const auto& [origin, values] : all) {
    for (const char* key : {"mirrored_channels", "custom_multichannels"}) {
      std::vector<Place> mirrors;
      for (const std::string& mirror : texts_at(values, key, "conda-forge"))
        mirrors.push_back({mirror, fmt::format("{} in {}", key, origin)});
      if (!mirrors.empty()) return location_of(mirrors);
    }
    const Strings custom = texts_at(values, "custom_channels", "conda-forge");
    if (!custom.empty()) return {{channel_under(custom.front()), "custom_channels in " + origin}};
    for (const std::string& channel : texts_at(values, "channels")) {
      const std::string_view last =
          std::string_view(channel).substr(channel.rfind('/', channel.size() - 2) + 1);
      if (contains(channel, "/") && contains(last, "conda-forge"))
        return {{channel, "channels in " + origin}};
    }
  }
  for (const auto& [origin, values] : all) {
    const Strings alias = texts_at(values, "channel_alias");
    if (!alias.empty()) return {{channel_under(alias.front()), "channel_alias in " + origin}};
  }
  return {};
}

Location from_client(const Environment& environment) {
  for (const std::string name : {"micromamba", "mamba", "conda"}) {
    fs::path program = find_program(name, environment);
    if (program.empty())
      program = value_of(environment, name == "conda" ? "CONDA_EXE" : "MAMBA_EXE");
    if (program.empty()) continue;
    const Strings command = name == "conda"
                                ? Strings{program, "config", "--show", "channel_alias"}
                                : Strings{program, "config", "list", "-a", "channel_alias"};
    const Strings answer = words(run_program(command, environment, std::chrono::seconds(30)).out);
    const auto key = std::ranges::find(answer, "channel_alias:");
    if (answer.end() - key >= 2 && contains(key[1], "://")) {
      return {{channel_under(key[1]), fmt::format("the default of {}", name)}};
    }
  }
  return {};
}

}  // namespace

Location conda_location(const Environment& environment) {
  const std::vector<Settings> all = read_settings(environment);
  Location location = from_settings(all);
  if (location.address.empty()) location = from_client(environment);
  location.address = expand(location.address, environment);
  const std::string scheme = location.address.starts_with("http:") ? "http" : "https";
  for (auto settings = all.rbegin(); settings != all.rend(); ++settings) {
    for (const std::string& file : texts_at(settings->values, "ssl_verify")) {
      if (file.starts_with('/')) location.access.ca_bundle = file;
    }
    for (const std::string& proxy : texts_at(settings->values, "proxy_servers", scheme)) {
      location.access.proxies["all"] = expand(proxy, environment);
    }
  }
  for (Place& place : location.fallbacks) {
    place.address = expand(place.address, environment);
    place.access = location.access;
  }
  return location;
}

}  // namespace gpuenv
