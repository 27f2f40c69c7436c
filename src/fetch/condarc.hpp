#pragma once

// conda's and mamba's settings: their files and variables, in the order in which they bind.

#include <set>

#include "fetch/location.hpp"
#include "sys/files.hpp"

namespace gpuenv {

class Condarc {
 public:
  // One file or one variable. A map's entry has the key "map/entry".
  struct Layer {
    std::string origin;
    bool is_variable = false;
    bool mamba_only = false;
    bool installed = false;  // It lies in an installation's or an environment's own folder.
    std::map<std::string, Strings> values;
    std::set<std::string> final_keys;  // Marked #!final, so that no more binding layer counts.
  };

  struct Setting {
    Strings values;  // With variables expanded. There is at least one.
    std::string rule;
    const Layer* layer;  // Of two, the lower address is the more binding.
  };

  // Throws if a file is not YAML.
  explicit Condarc(const FetchSettings& settings);

  // The most binding first.
  [[nodiscard]] std::vector<Setting> all(const std::string& key) const;
  [[nodiscard]] std::optional<Setting> find(const std::string& key) const;
  // The first value of the most binding; empty if there is none.
  [[nodiscard]] std::string text(const std::string& key) const;
  // The names of a map's entries in all layers.
  [[nodiscard]] Strings entries(const std::string& map) const;

  // Where the two clients differ, the one that is installed alone decides.
  [[nodiscard]] bool only_conda() const { return !conda_.empty() && mamba_.empty(); }
  [[nodiscard]] bool only_mamba() const { return conda_.empty() && !mamba_.empty(); }
  // Empty if it is not installed. The second is micromamba if there is one.
  [[nodiscard]] const fs::path& conda() const { return conda_; }
  [[nodiscard]] const fs::path& mamba() const { return mamba_; }

 private:
  const Environment& environment_;
  fs::path conda_;
  fs::path mamba_;
  std::vector<Layer> layers_;
};

}  // namespace gpuenv
