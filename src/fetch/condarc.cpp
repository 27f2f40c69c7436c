#include "fetch/condarc.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "fetch/setting_text.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

enum class Shape { text, list, map };

struct Key {
  std::string name;
  Shape shape;
  std::string alias;
};

const std::vector<Key>& keys() {
  static const std::vector<Key> keys{{"channel_alias", Shape::text},
                                     {"channels", Shape::list, "channel"},
                                     {"default_channels", Shape::list},
                                     {"custom_channels", Shape::map},
                                     {"custom_multichannels", Shape::map},
                                     {"mirrored_channels", Shape::map},
                                     {"allowlist_channels", Shape::list, "whitelist_channels"},
                                     {"denylist_channels", Shape::list},
                                     {"channel_settings", Shape::list},
                                     {"ssl_verify", Shape::text, "verify_ssl"},
                                     {"cacert_path", Shape::text},
                                     {"client_ssl_cert", Shape::text, "client_cert"},
                                     {"client_ssl_cert_key", Shape::text, "client_cert_key"},
                                     {"proxy_servers", Shape::map},
                                     {"offline", Shape::text}};
  return keys;
}

const Key* key_named(const std::string& name) {
  const auto found = std::ranges::find_if(keys(), [&](const Key& key) {
    return !name.empty() && (key.name == name || key.alias == name);
  });
  return found == keys().end() ? nullptr : &*found;
}

fs::path find_client(const Strings& names, const std::string& variable,
                     const Environment& environment) {
  for (const std::string& name : names) {
    if (fs::path program = find_program(name, environment); !program.empty()) return program;
  }
  return value_of(environment, variable);
}

// Those of installations. An active base environment is one, and binds no more for being active.
std::vector<fs::path> root_folders(const fs::path& conda, const Environment& environment) {
  const fs::path active = value_of(environment, "CONDA_PREFIX");
  const fs::path named = value_of(environment, "CONDA_EXE");
  return {(named.empty() ? real_path(conda) : named).parent_path().parent_path(),
          is_folder(active / "condabin") ? active : fs::path(), value_of(environment, "CONDA_ROOT"),
          value_of(environment, "MAMBA_ROOT_PREFIX")};
}

// The least binding first.
std::vector<fs::path> settings_files(const std::vector<fs::path>& roots,
                                     const Environment& environment) {
  std::vector<fs::path> files;
  const auto add = [&](const fs::path& path) {
    if (is_file(path))
      return add_once(files, real_path(path.parent_path() / ".") / path.filename());
    for (const std::string& name : list_folder(path)) {
      if (name.ends_with(".yml") || name.ends_with(".yaml"))
        add_once(files, real_path(path) / name);
    }
  };
  const auto add_folder = [&](const fs::path& folder) {
    if (!folder.is_absolute()) return;
    for (const char* name :
         {".condarc", "condarc", "condarc.d", ".mambarc", "mambarc", "mambarc.d"})
      add(folder / name);
  };
  const fs::path home = value_of(environment, "HOME");
  add_folder("/etc/conda");
  add_folder("/var/lib/conda");
  for (const fs::path& root : roots) add_folder(root);
  for (const fs::path& folder :
       {config_home(environment) / "conda", home / ".config/conda", home / ".conda"})
    add_folder(folder);
  if (home.is_absolute()) add(home / ".condarc");
  add_folder(value_of(environment, "CONDA_PREFIX"));
  add_folder(config_home(environment) / "mamba");
  add_folder(home / ".mamba");
  if (home.is_absolute()) add(home / ".mambarc");
  for (const char* variable : {"CONDARC", "MAMBARC"}) {
    const fs::path named = expand_home(value_of(environment, variable), environment);
    if (!named.empty()) add(named.has_parent_path() ? named : "." / named);
  }
  return files;
}

using Entries = std::vector<std::pair<YAML::Node, YAML::Node>>;

// Maps may merge each other without end.
constexpr size_t most_merges = 100;

// A map's own entries, then those that its merge keys ("<<: *name") bring in under other names.
void add_entries(const YAML::Node& map, Entries& entries, size_t& merges) {
  std::set<std::string> taken;
  for (const auto& [name, value] : entries) taken.insert(name.Scalar());
  std::vector<YAML::Node> merged;
  for (const auto& entry : map) {
    if (entry.first.Scalar() != "<<" || entry.first.Tag() == "!") {  // That is the tag of quotes.
      if (!taken.contains(entry.first.Scalar())) entries.emplace_back(entry.first, entry.second);
    } else if (entry.second.IsSequence()) {
      for (const auto& item : entry.second) merged.emplace_back(item);
    } else {
      merged.push_back(entry.second);
    }
  }
  for (const YAML::Node& other : merged) {
    if (!other.IsMap())
      throw YAML::ParserException(other.Mark(), "'<<' needs a map, or a list of maps");
    if (++merges > most_merges) {
      throw YAML::ParserException(other.Mark(),
                                  fmt::format("'<<' merges more than {} maps", most_merges));
    }
    add_entries(other, entries, merges);
  }
}

// yaml-cpp leaves merge keys as they are; conda's parser follows them.
Entries entries_of(const YAML::Node& map) {
  Entries entries;
  size_t merges = 0;
  add_entries(map, entries, merges);
  return entries;
}

// One for a scalar and several for a list. Of channel_settings, the channels that have a login.
Strings texts_of(const YAML::Node& node) {
  if (node.IsScalar()) return {node.Scalar()};
  Strings texts;
  for (size_t i = 0; node.IsSequence() && i < node.size(); ++i) {
    const YAML::Node item = node[i];
    if (item.IsScalar()) texts.push_back(item.Scalar());
    if (item.IsMap() && item["auth"] && item["channel"]) texts.push_back(item["channel"].Scalar());
  }
  return texts;
}

// False if the value does not have the key's shape. `lines` are the file's, for their comments.
bool take(Condarc::Layer& layer, const Key& key, const YAML::Node& name, const YAML::Node& value,
          const Strings& lines) {
  const auto note_final = [&](const YAML::Node& node, const std::string& path) {
    const auto line = static_cast<size_t>(node.Mark().line);
    if (line < lines.size() && trim(lines[line]).ends_with("#!final"))
      layer.final_keys.insert(path);
  };
  if (value.IsNull()) return true;
  if (value.IsMap() != (key.shape == Shape::map)) return false;
  if (value.IsSequence() && key.shape == Shape::text) return false;
  note_final(name, key.name);
  if (!value.IsMap()) {
    layer.values[key.name] = texts_of(value);
    return true;
  }
  for (const auto& entry : entries_of(value)) {
    const std::string path = key.name + "/" + entry.first.Scalar();
    note_final(entry.first, path);
    layer.values[path] = texts_of(entry.second);
  }
  return true;
}

Condarc::Layer read_layer(const fs::path& file, const Notify& notify) {
  Condarc::Layer layer{.origin = file,
                       .mamba_only = contains(file.filename().string(), "mambarc") ||
                                     file.parent_path().filename() == "mambarc.d"};
  const std::string text = read_settings_file(file, notify).value_or("");
  YAML::Node document;
  try {
    document = YAML::Load(text);
  } catch (const YAML::Exception& error) {
    throw bad_settings(file, static_cast<size_t>(error.mark.line) + 1,
                       contains(text, "\n\t")
                           ? "not valid YAML, which is indented with spaces and not tabs"
                           : "not valid YAML",
                       "conda-forge");
  }
  if (document.IsNull()) return layer;
  if (!document.IsMap())
    throw bad_settings(file, 1, "not of the form 'name: value'", "conda-forge");
  const Strings lines = split(text, '\n');
  std::set<const Key*> seen;
  for (const auto& entry : entries_of(document)) {
    const Key* key = key_named(replace_all(lower(entry.first.Scalar()), "-", "_"));
    if (key == nullptr) continue;
    const auto line = static_cast<size_t>(entry.first.Mark().line) + 1;
    if (key != key_named(entry.first.Scalar())) {
      notify(fmt::format("{}: line {}: {} is passed over, as conda knows it only as {}",
                         file.string(), line, entry.first.Scalar(), key->name));
    } else if (!seen.insert(key).second) {
      notify(fmt::format("{}: line {}: {} is set again, which conda refuses; the first is used",
                         file.string(), line, key->name));
    } else if (!take(layer, *key, entry.first, entry.second, lines)) {
      throw bad_settings(
          file, line,
          key->name + (key->shape == Shape::map    ? " needs lines of 'name: value' under it"
                       : key->shape == Shape::list ? " needs a list"
                                                   : " needs one value"),
          "conda-forge");
    }
  }
  return layer;
}

// A list has commas between its items. Only mamba takes a map from a variable, as YAML.
std::optional<Condarc::Layer> variable_layer(const std::string& name, const std::string& value,
                                             const Notify& notify) {
  const bool mamba = name.starts_with("MAMBA_");
  const Key* key = mamba || name.starts_with("CONDA_") ? key_named(lower(name.substr(6))) : nullptr;
  if (key == nullptr || trim(value).empty()) return std::nullopt;
  Condarc::Layer layer{.origin = name, .is_variable = true, .mamba_only = mamba};
  if (key->shape != Shape::map) {
    layer.values[key->name] = key->shape == Shape::list ? split(value, ',') : Strings{value};
    return layer;
  }
  try {
    if (take(layer, *key, YAML::Node(), YAML::Load(value), {})) return layer;
  } catch (const YAML::Exception&) {
    // It is said below.
  }
  notify(name + " is not followed, since it is not of the form {name: value}");
  return std::nullopt;
}

}  // namespace

Condarc::Condarc(const FetchSettings& settings)
    : environment_(settings.environment),
      conda_(find_client({"conda"}, "CONDA_EXE", environment_)),
      mamba_(find_client({"micromamba", "mamba"}, "MAMBA_EXE", environment_)) {
  std::vector<fs::path> installations = root_folders(conda_, environment_);
  const std::vector<fs::path> files = settings_files(installations, environment_);
  installations.emplace_back(value_of(environment_, "CONDA_PREFIX"));
  for (const fs::path& file : files) {
    const fs::path folder = file.parent_path();
    try {
      layers_.push_back(read_layer(file, settings.notify));
    } catch (const YAML::ParserException& error) {
      throw bad_settings(file, static_cast<size_t>(error.mark.line) + 1, error.msg, "conda-forge");
    }
    layers_.back().installed = has(
        installations, folder.filename() == "condarc.d" ? folder.parent_path() : folder, real_path);
  }
  for (const auto& [name, value] : environment_) {
    if (auto layer = variable_layer(name, value, settings.notify)) layers_.push_back(*layer);
  }
  if (only_conda()) std::erase_if(layers_, [](const Layer& layer) { return layer.mamba_only; });
  std::ranges::reverse(layers_);
}

std::vector<Condarc::Setting> Condarc::all(const std::string& key) const {
  const std::string name = key.substr(0, key.find('/'));
  std::vector<Setting> found;
  for (const Layer& layer : layers_) {
    const bool is_final = layer.final_keys.contains(key) || layer.final_keys.contains(name);
    if (is_final && !only_mamba()) found.clear();
    const auto entry = layer.values.find(key);
    if (entry == layer.values.end()) continue;
    Strings values;
    for (const std::string& value : entry->second) {
      const std::string expanded = expand_variables(value, environment_);
      if (!trim(expanded).empty()) values.emplace_back(trim(expanded));
    }
    if (!values.empty())
      found.push_back({values, (layer.is_variable ? "" : name + " in ") + layer.origin, &layer});
  }
  return found;
}

std::optional<Condarc::Setting> Condarc::find(const std::string& key) const {
  const std::vector<Setting> found = all(key);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::string Condarc::text(const std::string& key) const {
  const auto setting = find(key);
  return setting ? setting->values.front() : "";
}

Strings Condarc::entries(const std::string& map) const {
  std::set<std::string> names;
  for (const Layer& layer : layers_) {
    for (const auto& [key, values] : layer.values) {
      if (key.starts_with(map + "/")) names.insert(key.substr(map.size() + 1));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace gpuenv
