#pragma once

// A prefix: generations under .gpuenv/, the link `gpu` to the current one, and stable names that
// lead through that link. The folder may hold anything else, such as a venv; gpuenv leaves it
// alone.

#include <functional>
#include <optional>

#include "prefix/generation.hpp"

namespace gpuenv {

Generation generation_in(const fs::path& prefix, std::uint64_t number);
// `gpu` and the stable names, with their targets, where this generation is current.
std::map<std::string, std::string> prefix_links(const Generation& current);

class Prefix {
 public:
  // The folder need not exist. Throws if it could not be activated.
  explicit Prefix(const fs::path& folder);

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  [[nodiscard]] std::optional<Generation> current() const;
  // Throws, with the remedy, if there is none.
  [[nodiscard]] Generation require_current() const;

  // Oldest first.
  [[nodiscard]] std::vector<Generation> generations() const;
  // `gpu` and the stable names, as far as they exist and are gpuenv's.
  [[nodiscard]] std::vector<fs::path> own_links() const;
  // The stable names that are something else now.
  [[nodiscard]] std::vector<fs::path> replaced_links() const;
  // Of the current generation and of the stable names.
  [[nodiscard]] std::vector<Drift> drift() const;
  // The same as sentences.
  [[nodiscard]] Strings describe_drift() const;
  // Why the prefix, with that drift, is not what the lock asks for; empty if it is.
  [[nodiscard]] Strings differences(const Lock& lock, const std::vector<Drift>& drifted) const;

  // Throws if one of gpuenv's names is taken by something that it did not make. Where a
  // generation is current, a replaced link is drift instead.
  void check_names() const;
  // The same for the names that lead into a synced environment.
  void check_environment_names() const;
  // Whether this absolute path is one that the prefix needs for itself, or lies in any generation.
  [[nodiscard]] bool is_own_name(const fs::path& file) const;
  void check_writable() const;

  // The generation of that number, or by default the one that was current before this one. Throws
  // if there is none, or if it has drifted.
  [[nodiscard]] Generation rollback_target(std::optional<std::uint64_t> number) const;

  // These two are for the holder of a PrefixLock. On a failure the prefix is as it was.

  // Throws to reject the generation that is staged in the given folder.
  using Proof = std::function<void(const fs::path& staged)>;
  // Stages a generation, has it proved, and gives it the next number. It is not current yet.
  [[nodiscard]] Generation add_generation(const Lock& lock, const Store& store,
                                          std::optional<std::uint64_t> environment,
                                          const Proof& prove) const;
  // Makes a generation current by one rename.
  void switch_to(const Generation& generation) const;

 private:
  [[nodiscard]] Generation generation(std::uint64_t number) const;

  fs::path folder_;
};

}  // namespace gpuenv
