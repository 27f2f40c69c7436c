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
  std::string package;         // The pip distribution whose name selects this build, if any.
  bool is_default = false;     // What a plain `pip install` gives.
  bool own_libraries = false;  // The wheel brings its GPU libraries.
  std::string python;
  std::string install;  // The pip command, with {version} in it.
  std::vector<Need> needs;
  Strings sonames;  // Without any of these it does not use the GPU.
  Strings also;     // Components that it opens or runs on demand.
  Versions sass;
  Versions ptx;
  Versions partly_ptx;  // Those of `sass` for which most kernels have only PTX.
  Strings gfx;
  Version glibc;
  // For a framework with no GPU code of its own: the framework that it runs on.
  std::string through;
  VersionRange through_range;
};

const Need* need_of(const Build& build, std::string_view family);
// The need of "cuda" or "rocm", which also names the platform; null for a build with `through`.
const Need* toolkit_need(const Build& build);

struct Framework {
  std::string name;
  Strings aliases;
  // The pip distributions whose version is its version, the most telling first. By default its
  // name.
  Strings distributions;
  std::vector<Build> builds;
};

// Whether a build's `python`, such as "2.7, 3.5-3.7", takes this major.minor.
bool takes_python(const std::string& ranges, const Version& python);

// A bound that a framework's releases need today, but did not declare.
struct Pin {
  std::string framework;
  VersionRange releases;
  std::string requirement;  // For pip.
};

// Components that are released together.
struct Family {
  enum class Role {
    toolkit,
    library,   // Built for a toolkit's series.
    compiler,  // Likewise, but not loaded by frameworks.
    tool,      // Serves every toolkit up to its own.
    driver,
  };
  std::string name;
  std::string title;
  Role role = Role::library;
  std::string platform;
  Strings aliases;
  std::string anchor;     // The component whose version is the family's.
  std::string elsewhere;  // Where to get it, if gpuenv has no archive.
};

// How to ask a library for its version.
struct VersionCall {
  std::string file;  // The start of the library's name.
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
  std::vector<VersionCall> version_calls;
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
  Version max_gcc;
  Versions compat_branches;  // The driver branches that its cuda-compat runs on.
};

struct RocmRule {
  Version rocm;  // major.minor
  Strings gfx;   // What AMD supports.
};

struct Capability {
  Version capability;
  Version first_cuda;
  Version last_cuda;        // Unknown while it is still supported.
  bool datacenter = false;  // No other kind of GPU has it.
  bool embedded = false;    // Jetson's and the like, which is no target for other GPUs.
};

struct DataFile {
  std::string origin;
  std::string_view text;
};

struct Catalog {
  std::vector<Framework> frameworks;
  std::vector<Pin> pins;
  std::vector<Family> families;
  std::vector<Component> components;
  std::vector<GpuFloor> floors;
  std::vector<ToolkitRule> toolkits;
  std::vector<RocmRule> rocms;
  Strings integrated_gfx;
  std::vector<Capability> capabilities;
  std::vector<Gpu> gpus;
  std::vector<Bundle> bundles;

  // Look-ups return null for what the data does not hold.
  [[nodiscard]] const Framework* framework(std::string_view name_or_alias) const;
  [[nodiscard]] const Framework* framework_of_package(std::string_view package) const;
  [[nodiscard]] const Family* family(std::string_view name_or_alias) const;
  [[nodiscard]] const Component* component(std::string_view name) const;
  [[nodiscard]] const Component* component_of(const std::string& file_name) const;
  [[nodiscard]] const ToolkitRule* toolkit(const Version& cuda) const;
  [[nodiscard]] const Capability* capability(const Version& capability) const;
  // Finds a product by any usual spelling: "V100", "Tesla V100-SXM2-16GB", "rtx3090".
  [[nodiscard]] std::optional<Gpu> gpu(std::string_view name) const;
  [[nodiscard]] Strings pins_for(const std::string& framework, const Version& release) const;
  // A build's `install` as a command to paste: for that release, with its pins, and with this pip.
  [[nodiscard]] std::string install_command(const std::string& framework, const Version& release,
                                            const std::string& install,
                                            const std::string& pip = "pip") const;
  // A family's name as people write it: "cuDNN".
  [[nodiscard]] std::string title(const std::string& name) const;
};

// compat/ and manifests/, as built into the binary.
std::vector<DataFile> builtin_data();

// The built-in rules, with only the frameworks and manifests that a plan for these names can need:
// reading all would be most of `plan`'s time. If a name is unknown, it is the whole catalog.
Catalog builtin_catalog_for(const Strings& names);

// Reads the files in order. An entry replaces an earlier one of the same identity, so a site's
// files go last.
Catalog read_catalog(const std::vector<DataFile>& files, Catalog catalog = {});

}  // namespace gpuenv
