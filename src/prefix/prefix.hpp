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
  // Of the current generation and of the stable names.
  [[nodiscard]] std::vector<Drift> drift() const;

  // Throws if one of gpuenv's names is taken by something that it did not make.
  void check_names() const;
  void check_writable() const;
  // The same as sentences.
  [[nodiscard]] Strings describe_drift() const;

  // Why the prefix is not what the lock asks for; empty if it is.
  [[nodiscard]] Strings differences(const Lock& lock) const;

  // Throws to reject the generation that is staged in the given folder.
  using Proof = std::function<void(const fs::path& staged)>;
  // Stages a generation, has it proved, and makes it current by one rename. On any failure the
  // prefix is as it was. If another process has just installed the same, that one is proved.
  [[nodiscard]] Generation install(const Lock& lock, const Store& store, const Proof& prove) const;

  // Makes a generation current: by default the one that was so before this one. Throws if it has
  // drifted.
  [[nodiscard]] Generation roll_back(std::optional<std::uint64_t> number, bool dry_run) const;

 private:
  void switch_to(const Generation& generation) const;
  [[nodiscard]] Generation generation(std::uint64_t number) const;
  [[nodiscard]] Generation add_generation(const Lock& lock, const Store& store,
                                          const Proof& prove) const;

  fs::path folder_;
};

}  // namespace gpuenv
