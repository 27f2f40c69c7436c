#pragma once

// The compatibility matrix (compat/) and the archives (manifests/) as values. docs/data.md
// describes the files.

#include <optional>
#include <string>
#include <vector>

#include "model/machine.hpp"
#include "model/manifest.hpp"

namespace gpuenv {

// What a build asks of one family of libraries.
struct Need {
  std::string family;
  Version tested;
  VersionRange range;
};

// Releases of a framework that have the same needs.
struct Build {
  Versions releases;  // Ascending.
  std::string variant;
  std::string python;
  std::string install;  // The pip command, with {version} in it.
  std::vector<Need> needs;
  Strings sonames;  // Without any of these it does not use the GPU.
  Strings also;     // Components that it opens or runs on demand.
  Versions sass;
  Versions ptx;
  Version glibc;
};

const Need* need_of(const Build& build, std::string_view family);

struct Framework {
  std::string name;
  Strings aliases;
  std::vector<Build> builds;
};

// How to ask a library for its version.
struct VersionCall {
  std::string kind;  // Empty if it cannot be asked.
  std::string symbol;
};

struct Component {
  std::string name;
  std::string title;
  std::string family;
  Strings files;       // Globs, each of which may be followed by a version.
  std::string folder;  // In the generation.
  Strings needs;       // Components that it loads.
  VersionCall version_call;
};

// Releases of a family that have dropped older GPUs under the same soname.
struct GpuFloor {
  std::string family;
  VersionRange range;
  Version min_capability;
};

struct ToolkitRule {
  Version cuda;  // major.minor
  Version min_driver;
  Version min_wsl_driver;
  Version full_driver;  // Below this, only minor-version compatibility holds.
};

struct Capability {
  Version capability;
  Version first_cuda;
  Version last_cuda;  // Unknown while it is still supported.
};

struct DataFile {
  std::string origin;
  std::string_view text;
};

struct Catalog {
  std::vector<Framework> frameworks;
  std::vector<Component> components;
  std::vector<GpuFloor> floors;
  std::vector<ToolkitRule> toolkits;
  std::vector<Capability> capabilities;
  std::vector<Gpu> gpus;
  std::vector<Bundle> bundles;

  // Look-ups return null for what the data does not hold.
  [[nodiscard]] const Framework* framework(std::string_view name_or_alias) const;
  [[nodiscard]] const Component* component(std::string_view name) const;
  [[nodiscard]] const Component* component_of(const std::string& file_name) const;
  [[nodiscard]] const ToolkitRule* toolkit(const Version& cuda) const;
  [[nodiscard]] const Capability* capability(const Version& capability) const;
  // Finds a product by any usual spelling: "V100", "Tesla V100-SXM2-16GB", "rtx3090".
  [[nodiscard]] std::optional<Gpu> gpu(std::string_view name) const;
  // A component's or family's name as people write it: "cuDNN".
  [[nodiscard]] std::string title(const std::string& name) const;
};

// compat/ and manifests/, as built into the binary.
std::vector<DataFile> builtin_data();

// Reads the files in order. An entry replaces an earlier one of the same identity, so a site's
// files go last.
Catalog read_catalog(const std::vector<DataFile>& files);

}  // namespace gpuenv
