// Questions that several checks ask of a setup.

#include "doctor/setup/setup.hpp"

#include "loader/bytes.hpp"

namespace gpuenv {

const Distribution* find_distribution(const Setup& setup, std::string_view name) {
  for (const Distribution& distribution : setup.python.distributions) {
    if (distribution.name == name) return &distribution;
  }
  return nullptr;
}

Version pinned_version(const Distribution& distribution, const Strings& package_patterns) {
  constexpr std::string_view key = "\nRequires-Dist:";
  const MappedFile metadata(distribution.metadata / "METADATA");
  for (std::string_view rest = metadata.bytes(); !(rest = bytes::from(rest, key)).empty();) {
    rest.remove_prefix(key.size());
    const std::string_view line = trim(rest.substr(0, rest.find('\n')));
    const std::string_view wish = line.substr(0, line.find(';'));
    const std::string name = package_name(wish.substr(0, wish.find_first_of(" (=<>~![")));
    if (contains(line, "extra") || !contains(wish, "==") || !matches_any(package_patterns, name))
      continue;
    const std::string_view number = trim(wish.substr(wish.find("==") + 2));
    return Version::parse(
               number.substr(0, std::min(number.find(".*"), number.find_first_of("+), "))))
        .value_or(Version());
  }
  return {};
}

bool has_gpu(const Setup& setup, std::string_view platform) {
  return std::any_of(setup.site.nodes.begin(), setup.site.nodes.end(),
                     [&](const Node& node) { return !gpus_of(node, platform).empty(); });
}

Version cuda_ceiling(const Catalog& catalog, const Node& node) {
  if (node.driver.cuda.known() || !node.driver.version.known()) return node.driver.cuda;
  Version ceiling;
  for (const ToolkitRule& toolkit : catalog.toolkits) {
    if (toolkit.full_driver.part(0) <= node.driver.version.part(0))
      ceiling = std::max(ceiling, toolkit.cuda);
  }
  return ceiling;
}

std::string posed_target(const Setup& setup, const Gpu& gpu) {
  const auto posed = Version::parse(value_of(setup.environment, "HSA_OVERRIDE_GFX_VERSION"));
  if (!posed || posed->size() != 3 || !gpu.gfx_override.empty()) return target_of(gpu);
  return gfx_name(*posed);
}

Strings entries_of(const Environment& environment, const std::string& variable) {
  return split(replace_all(value_of(environment, variable), ";", ":"), ':');
}

}  // namespace gpuenv
