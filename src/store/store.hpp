#pragma once

// Unpacked archives, shared by all prefixes. An entry is one part of one archive, laid out as in a
// generation: store/v1/<archive's SHA-256>/<component>-<hash of its placements>/. It appears by one
// rename, and never changes.

#include <functional>
#include <optional>

#include "base/environment.hpp"
#include "model/manifest.hpp"
#include "store/inventory.hpp"

namespace gpuenv {

class Store {
 public:
  // GPUENV_CACHE_DIR, else the XDG cache folder. Nothing is made yet.
  explicit Store(const Environment& environment);

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] fs::path entry(const Archive& archive, const Part& part) const;
  // Nothing if the entry is absent or damaged.
  [[nodiscard]] std::optional<Inventory> contents(const Archive& archive, const Part& part) const;
  [[nodiscard]] std::vector<const Part*> missing_parts(const Archive& archive) const;

  // Gives the verified archive's file. It may use the scratch folder that it is passed.
  using Fetch = std::function<fs::path(const fs::path& scratch)>;
  // Adds what is missing of an archive, replacing damaged entries. If another process is at it,
  // this waits and does not fetch again.
  void add(const Archive& archive, const Fetch& fetch,
           const std::function<void(std::uint64_t)>& on_unpacked) const;

 private:
  fs::path root_;
};

}  // namespace gpuenv
