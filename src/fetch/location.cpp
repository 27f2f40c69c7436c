#include "fetch/location.hpp"

#include <fmt/core.h>

#include <cctype>

#include "fetch/client_settings.hpp"
#include "fetch/url.hpp"
#include "model/json.hpp"
#include "sys/process.hpp"

namespace gpuenv {
namespace {

Location location_of(const Strings& addresses, const std::string& rule, Layout layout) {
  std::vector<Place> places;
  for (const std::string& address : addresses) places.push_back({address, rule, layout});
  return location_of(places);
}

// A variable may hold several URLs with spaces between. A folder's name may have spaces of its own.
Location from_variable(const Environment& environment, const std::string& variable, Layout layout) {
  const std::string value = value_of(environment, variable);
  return location_of(is_remote(value) ? words(value) : Strings{value}, variable, layout);
}

Location from_own_settings(const std::string& source, const Environment& environment) {
  if (Location found = from_variable(environment, source_variable(source), Layout::source);
      !found.address.empty())
    return found;
  const fs::path file = xdg_folder(environment, "XDG_CONFIG_HOME", ".config") / "config.json";
  if (!file.is_absolute() || !is_file(file)) return {};
  const JsonIn json = JsonIn::parse(read_file(file), file, "bad_config");
  if (json.find("schema")) json.check_schema();
  json.allow_keys({"schema", "sources"});
  const auto sources = json.find("sources");
  if (!sources) return {};
  sources->allow_keys({"conda-forge", "pypi", "nvidia", "amd"});
  return {{sources->text(source), file}};
}

std::string built_in_address(const std::string& source) {
  if (source == "conda-forge") return "https://prefix.dev/conda-forge";
  if (source == "pypi") return "https://pypi.nvidia.com";
  if (source == "nvidia") return "https://developer.download.nvidia.com/compute/";
  return "https://repo.radeon.com/";
}

}  // namespace

std::vector<Place> Location::places() const {
  std::vector<Place> all = fallbacks;
  all.insert(all.begin(), static_cast<const Place&>(*this));
  return all;
}

Location location_of(const std::vector<Place>& places) {
  if (places.empty()) return {};
  return {places.front(), {places.begin() + 1, places.end()}};
}

std::string source_variable(const std::string& source) {
  std::string name = replace_all(source, "-", "_");
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return fmt::format("GPUENV_{}_URL", name);
}

Location locate(const std::string& source, const FetchSettings& settings) {
  const Environment& environment = settings.environment;
  Location location = settings.mirrors.empty()
                          ? from_variable(environment, "GPUENV_MIRROR", Layout::mirror)
                          : location_of(settings.mirrors, "--mirror", Layout::mirror);
  if (!location.address.empty()) return location;
  location = from_own_settings(source, environment);
  if (location.address.empty() && source == "conda-forge") location = conda_location(environment);
  if (location.address.empty() && source == "pypi") location = pip_location(environment);
  if (location.address.empty()) {
    location.address = built_in_address(source);
    location.rule = "built in";
  }
  return location;
}

}  // namespace gpuenv
