#include "fetch/location.hpp"

#include <fmt/core.h>

#include <cctype>

#include "fetch/client_settings.hpp"
#include "model/json.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

Location from_own_settings(const std::string& source, const Environment& environment) {
  const std::string variable = source_variable(source);
  if (const std::string address = value_of(environment, variable); !address.empty()) {
    return {address, variable};
  }
  const fs::path file = xdg_folder(environment, "XDG_CONFIG_HOME", ".config") / "config.json";
  if (!file.is_absolute() || !is_file(file)) return {};
  const JsonIn json = JsonIn::parse(read_file(file), file, "bad_config");
  if (json.find("schema")) json.check_schema();
  json.allow_keys({"schema", "sources"});
  const auto sources = json.find("sources");
  if (!sources) return {};
  sources->allow_keys({"conda-forge", "pypi", "nvidia", "amd"});
  return {sources->text(source), file};
}

std::string built_in_address(const std::string& source) {
  if (source == "conda-forge") return "https://prefix.dev/conda-forge";
  if (source == "pypi") return "https://pypi.nvidia.com";
  if (source == "nvidia") return "https://developer.download.nvidia.com/compute/";
  return "https://repo.radeon.com/";
}

}  // namespace

std::string source_variable(const std::string& source) {
  std::string name = replace_all(source, "-", "_");
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return fmt::format("GPUENV_{}_URL", name);
}

Location locate(const std::string& source, const FetchSettings& settings) {
  const Environment& environment = settings.environment;
  if (!settings.mirror.empty()) return {settings.mirror, "--mirror", true};
  if (const std::string mirror = value_of(environment, "GPUENV_MIRROR"); !mirror.empty()) {
    return {mirror, "GPUENV_MIRROR", true};
  }
  Location location = from_own_settings(source, environment);
  if (location.address.empty() && source == "conda-forge") location = conda_location(environment);
  if (location.address.empty() && source == "pypi") location = pip_location(environment);
  if (location.address.empty()) {
    location.address = built_in_address(source);
    location.rule = "built in";
  }
  return location;
}

}  // namespace gpuenv
